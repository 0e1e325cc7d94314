"""Reports, figures and notebook displays of a fit."""
