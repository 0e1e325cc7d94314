"""Fits to steady states that need no simulation: a start, and the simultaneous method."""
