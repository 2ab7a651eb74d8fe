"""Errors and error rates, for every question."""
