"""Fit nonlinear biological models with island-model evolution on Ray."""

import lazy_loader

# The public names are in __init__.pyi. Each is imported on first use, so that `skerry --help` and
# Ray workers load only what they need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("__version__")
