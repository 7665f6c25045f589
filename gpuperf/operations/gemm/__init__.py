"""Is an answer right? The same code runs on NumPy and CuPy arrays.

Matrices are held as they lie in memory: an array of shape (batch, columns, rows) is a batch
of column-major matrices.
"""
