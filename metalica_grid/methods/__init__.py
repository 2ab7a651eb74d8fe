"""Learners and link tests: arrays, a mask, settings and a seed in; arrays out."""
