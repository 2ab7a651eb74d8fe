"""Tables of facts, known links, synonyms and labels."""
