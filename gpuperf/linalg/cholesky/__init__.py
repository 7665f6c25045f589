"""Adaptive CholeskyQR, on a GPU and on the host. docs/qr.md describes it."""
