"""The objects in which other packages hold a whole study."""
