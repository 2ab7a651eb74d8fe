"""MIIC: a skeleton by the 3off2 search, and orientations with probabilities."""
