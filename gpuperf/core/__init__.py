"""The words that every other folder uses."""
