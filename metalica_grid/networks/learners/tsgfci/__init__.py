"""tsGFCI: a greedy equivalence search, pruned and oriented as in FCI, on two time slices.

The nodes of every graph here are the columns of the table of lagged pairs: first the present
variables, then the past ones. A same-time edge has a twin, the same pair in the other slice.

It differs from Tetrad 6.7 on purpose. Pairs stay within a subject, and subjects are resampled. A
singular matrix gives no gain, or the week alone would make edges. A lagged edge has an arrowhead at
its later end. The twin's score breaks a tie between directions, or the columns' order would. The
whole graph is reoriented after a move, since that changes the twins too. Separating sets are
limited, as a variable of a smooth series can have dozens of neighbours.
"""
