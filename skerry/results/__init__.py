"""Turns a search that has stopped, or its checkpoint, into a result, and publishes it."""
