"""The operation `lstsq`."""
