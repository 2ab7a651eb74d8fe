"""Results as CSV tables, and in other programs' formats."""
