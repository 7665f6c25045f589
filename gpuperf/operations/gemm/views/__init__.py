"""What a report shows of the GEMM operations."""
