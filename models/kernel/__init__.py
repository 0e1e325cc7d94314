"""Machine code that integrates and linearises many candidates at once."""
