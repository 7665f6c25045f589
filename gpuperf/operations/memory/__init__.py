"""The operation `memory`."""
