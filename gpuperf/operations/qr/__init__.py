"""The operations `qr` and `geqrf`."""
