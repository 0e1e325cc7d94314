"""The evolutionary algorithms."""
