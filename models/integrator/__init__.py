"""The kernels that integrate any rate law, a job to a vector lane."""
