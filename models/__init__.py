"""What is fitted: problem files, data tables and the compiled kernels."""
