"""The parts from which figures, tables and findings are made. Knows no operation."""
