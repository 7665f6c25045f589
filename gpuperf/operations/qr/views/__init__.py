"""What a report shows of the QR operations."""
