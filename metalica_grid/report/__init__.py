"""report.html and the exports."""
