"""The methods that learn networks."""
