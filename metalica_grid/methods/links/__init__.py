"""Testing links, with the subject as the unit of evidence."""
