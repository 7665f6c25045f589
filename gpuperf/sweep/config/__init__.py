"""config.yaml: reading it as people type it, and the model that it must fit."""
