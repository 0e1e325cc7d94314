"""Dose-response curves: their models, fits and statistics."""
