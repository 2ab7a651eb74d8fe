"""MIIC: a skeleton by the 3off2 search, and orientations with probabilities.

It differs from the R package on purpose. A variable that is mostly tied at its maximum is cut just
below the tie, where R leaves one bin. BIC counts each occupied cell once. Missing values are judged
on thirds, and ties are broken by name, so that nothing is random. Each step of the binning is
exact, so on smoothed series the two can end at different optima. Consequence variables and
consistent separating sets are not offered.
"""
