#!/bin/bash
# A fit over all the nodes of a job, which requeues itself until the run has finished.
# `skerry slurm` submits the same. Copy this one to add what your site needs, such as modules:
#
#   sbatch --nodes=4 --exclusive --time=12:00:00 fit.sbatch RUN PROBLEM [options of skerry fit]
#
#SBATCH --job-name=skerry
#SBATCH --requeue
# Warn a minute or more before the time limit, which leaves time for a checkpoint.
#SBATCH --signal=B:USR1@60
# Keep the log of earlier allocations.
#SBATCH --open-mode=append
# Go on when a node other than the first fails.
#SBATCH --no-kill

# Load modules or activate an environment here, so that `python` has skerry.

# Without exec, the warning would end this shell and never reach the search.
exec python -P -m skerry.batch.job "$@"
