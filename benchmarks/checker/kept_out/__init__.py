"""The operations kept out. Do not read or run them while you work on the checker."""
