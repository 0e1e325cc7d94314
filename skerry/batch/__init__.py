"""Runs as Slurm batch jobs, with no daemon on the login node."""
