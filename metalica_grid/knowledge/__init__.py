"""What was known before the study, and what it adds to the links."""
