"""Tables here are `[column, row]`. Subject k owns the rows from `starts[k]` to `starts[k + 1]`."""
