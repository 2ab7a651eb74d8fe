"""What is taken out of the series before any link is fitted."""
