from importlib import import_module

import pytest


@pytest.fixture
def xp(device):
    return import_module("numpy" if device == "cpu" else "cupy")
