"""Reads PEtab problems, of versions 1 and 2, as studies."""
