"""The sample sheet, and the tables that refer to its samples and times."""
