"""What a run folder holds, and how its files are claimed, read and written."""
