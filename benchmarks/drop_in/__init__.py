"""gpuperf.linalg beside the calls that it replaces: its speed, and the libraries' own tests."""
