"""Least squares by QR, with the minimum-norm answer where there is more than one."""
