"""Public data sets: where their files are, and the tables that are made from them."""
