"""Where searches start, what islands exchange, and when they have converged."""
