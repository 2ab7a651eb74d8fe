"""The three Zarr stores."""
