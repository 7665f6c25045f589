"""Our matrix products. docs/kernels.md and docs/batched.md describe them."""
