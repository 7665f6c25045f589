import sys

import numpy as np
import pytest

from benchmarks.drop_in.forcing import force


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def card(cupy, monkeypatch):
    """With it, our kernels take every call that they can."""
    from gpuperf.backends.cuda.card import current_card

    if current_card().hardware.capability < 80:
        pytest.skip("the kernels need compute capability 8.0")
    force(monkeypatch.setattr)
    return current_card()


@pytest.fixture(params=["host", pytest.param("card", marks=pytest.mark.gpu)])
def xp(request):
    if request.param == "host":
        return np
    request.getfixturevalue("card")
    return request.getfixturevalue("cupy")


@pytest.fixture
def hopper(card):
    if card.hardware.capability != 90:
        pytest.skip("the split products need Hopper")
    return card


@pytest.fixture(params=["fp32", "fp16x3"])
def arithmetic(request, card):
    if request.param == "fp16x3":
        request.getfixturevalue("hopper")
    return request.param


@pytest.fixture(autouse=True)
def _one_thread():
    """On small matrices, PyTorch's threads spend their time waiting for a core."""
    torch = sys.modules.get("torch")
    before = torch and torch.get_num_threads()
    if torch:
        torch.set_num_threads(1)
    yield
    if torch:
        torch.set_num_threads(before)
