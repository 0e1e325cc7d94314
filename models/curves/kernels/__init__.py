"""The kernels that fit a curve in each vector lane."""
