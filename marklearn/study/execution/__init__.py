"""Training a study's cells, here or on Dask workers, and keeping the finished ones."""
