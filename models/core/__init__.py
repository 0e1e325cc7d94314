"""What every part shares: arrays, errors, bounds, and what a search needs of an objective."""
