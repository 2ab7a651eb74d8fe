"""A cohort's series and design, and the rules on them that every question shares."""
