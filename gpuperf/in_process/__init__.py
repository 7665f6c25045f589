"""gpuperf.check: a verdict on any function, in the caller's own process."""
