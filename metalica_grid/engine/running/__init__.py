"""Performing tasks on Dask, and following them."""
