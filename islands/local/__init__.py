"""Local searches."""
