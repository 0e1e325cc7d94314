"""Turns simulations into costs, residuals and Jacobians."""
