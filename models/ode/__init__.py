"""Simulating a study, whatever its rate laws, and comparing it with the data."""
