"""The Python client of `skerry serve`."""
