"""One module an operation. Planning imports these, so none imports CuPy at the top."""
