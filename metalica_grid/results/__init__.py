"""Reading a finished folder."""
