"""The operations `gemm`, `sgemm` and `batched_gemm`.

Matrices are held as they lie in memory: an array of shape (batch, columns, rows) is a batch
of column-major matrices. The same code runs on NumPy and CuPy arrays.
"""
