"""Adaptive CholeskyQR, on a GPU and on the host. docs/kernels.md describes it."""
