"""From the adjusted series to each link's slope and errors."""
