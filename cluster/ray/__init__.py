"""Workers on Ray, here or on a cluster."""
