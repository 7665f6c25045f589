"""One folder a subject. Planning imports each definition, so none imports CuPy or pandas."""
