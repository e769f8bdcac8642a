"""Worker pools: in process, local processes and Dask."""
