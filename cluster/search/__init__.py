"""Coordinates the islands of one search, and records it."""
