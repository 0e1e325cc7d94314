"""Where a search runs: the coordinator, stopping, executors and checkpoints."""
