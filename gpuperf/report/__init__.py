"""From stored results to tables, figures and HTML. Needs no GPU, and never imports CuPy."""
