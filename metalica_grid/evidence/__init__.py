"""Error rates for links and chains, with the subject as the unit of evidence."""
