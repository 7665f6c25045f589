"""Which cards are slow, wrong or missing: each against its peers and its own earlier runs."""
