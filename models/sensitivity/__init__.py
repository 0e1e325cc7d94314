"""The sensitivity equations of power laws, forward and adjoint."""
