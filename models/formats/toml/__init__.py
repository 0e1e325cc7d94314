"""The problem file's tables, and its data."""
