"""Reads files as a study."""
