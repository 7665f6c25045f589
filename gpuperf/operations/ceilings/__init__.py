"""The card's own limits, measured once a run."""
