"""Formulas as trees: their operators, parsing, algebra, bounds and evaluation."""
