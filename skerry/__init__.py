"""Fit nonlinear biological models with island-model evolution on Ray."""
