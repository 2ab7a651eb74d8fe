"""What every question is given, and what it declares."""
