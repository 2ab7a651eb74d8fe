"""Raw tables in, series out."""
