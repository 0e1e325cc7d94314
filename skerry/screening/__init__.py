"""Dose-response screens: from a table of readings to a folder with a row for each curve."""
