"""Figure specifications and plot functions. Only render jobs import Matplotlib."""
