"""One module for each result table of a run."""
