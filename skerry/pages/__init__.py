"""What the offline pages of screens and of fits have in common."""
