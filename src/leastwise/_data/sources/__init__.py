"""Rows in memory, in a stream or on Dask's workers, and the one map-and-merge over them."""
