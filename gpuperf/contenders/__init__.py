"""The three forms in which a contender can be brought: CUDA source, a library, Python."""
