"""Results as figures draw them."""
