"""Errors, names, settings and other small tools that every package uses."""
