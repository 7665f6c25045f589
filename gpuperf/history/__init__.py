"""Runs against each other: comparisons, the nightly run and its alarms, and trends."""
