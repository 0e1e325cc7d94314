"""A calibration after validation, whichever format it came from."""
