"""Power-law (GMA) systems as index tables, and their solutions and derivatives."""
