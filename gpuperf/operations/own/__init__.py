"""An operation from `inputs` and a `reference` or `residual`. See docs/own-operations.md."""
