"""Where work runs: child processes, servers on loopback, and Dask workers."""
