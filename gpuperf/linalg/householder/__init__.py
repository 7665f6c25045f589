"""Blocked Householder QR of one matrix or a batch, which never waits for the host."""
