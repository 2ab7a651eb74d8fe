"""tsGFCI: a greedy equivalence search, pruned and oriented as in FCI, on two time slices.

The nodes of every graph here are the columns of the table of lagged pairs: first the present
variables, then the past ones. A same-time edge has a twin, the same pair in the other slice.
"""
