"""Tables here are `[column, row]`."""
