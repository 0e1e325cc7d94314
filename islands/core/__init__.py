"""What all parts of a search share."""
