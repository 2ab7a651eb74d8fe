"""Planning a sweep, running it on Dask, and keeping its finished work."""
