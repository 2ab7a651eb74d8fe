"""Unrolling and de-confounding, as array operations on the cube."""
