"""One layer's table, in the layouts that profilers write."""
