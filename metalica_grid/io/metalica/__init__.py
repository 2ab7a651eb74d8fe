"""The files of METALICA's original programs."""
