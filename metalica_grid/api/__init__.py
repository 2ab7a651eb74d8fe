"""What users call. This is the only package that joins the others."""
