"""What a report shows of the operation `memory`."""
