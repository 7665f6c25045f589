"""From a job to its rows: a supervisor, and the worker that checks and times on the device."""
