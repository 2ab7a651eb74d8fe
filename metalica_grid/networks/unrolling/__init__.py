"""Comparing the networks of nested subsets."""
