"""`skerry serve`: a queue of runs behind an HTTP interface."""
