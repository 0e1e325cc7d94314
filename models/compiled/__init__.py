"""Rate laws of any form, with events, turned into straight-line code for the integrator."""
