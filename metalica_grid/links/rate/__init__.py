"""From the fits to error rates, grades and reasons."""
