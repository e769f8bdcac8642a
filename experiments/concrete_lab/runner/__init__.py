"""Config execution, shared by the command line and the Python API."""
