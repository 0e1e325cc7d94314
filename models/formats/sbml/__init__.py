"""Reads SBML models, and writes their equations in the terms of a study."""
