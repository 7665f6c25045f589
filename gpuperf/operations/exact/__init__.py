"""The operations `exact_gemm` and `bandwidth`, which test the card more than the code.

Each has one right answer, so one flipped bit shows, and a check so quick that every call gets it.
On a GPU they use only their own kernels, since CuPy takes seconds to compile some of its own.
"""
