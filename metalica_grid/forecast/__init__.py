"""What will happen to a new subject, and what would if we did otherwise."""
