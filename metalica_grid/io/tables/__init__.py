"""Any table as cells, however it was saved."""
