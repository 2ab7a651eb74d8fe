"""Readers, stores, and the output folder."""
