"""Judges any function against a reference. Knows arrays, and nothing of sweeps or reports."""
