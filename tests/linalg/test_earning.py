"""Which calls go to our kernels, and when. The cards are stand-ins."""

from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest

from gpuperf.backends.cuda.waiting import StillCompiling, patient
from gpuperf.core.errors import CompileError, Unsupported
from gpuperf.linalg import at_once, earning, factors, gains, qr
from gpuperf.linalg.gemm import arrays as products
from gpuperf.linalg.least_squares import arrays as systems
from gpuperf.linalg.libraries import numpy_arrays


@pytest.fixture(autouse=True)
def _no_shape_is_known():
    earning.forget()


def attempts(count, run, price=2, key="shape"):
    return [earning.attempt(key, price, run) for _ in range(count)]


def test_the_library_serves_a_shape_until_it_has_paid_and_new_shapes_never_plan():
    assert attempts(4, lambda: "ours") == [None, None, "ours", "ours"]
    assert not any(earning.attempt(key, 1, pytest.fail) for key in range(1000))
    assert attempts(1, lambda: "ours") == [None]  # Its plan may be gone by now.


def test_nobody_waits_for_the_compiler_or_plans_again_while_it_runs():
    future, runs = Future(), []

    def run():
        runs.append(patient.get())
        if not future.done():
            raise StillCompiling([future])
        return "ours"

    assert attempts(9, run) == [None] * 9
    future.set_result(None)
    assert (attempts(1, run), runs, patient.get()) == (["ours"], [False, False], True)


def test_at_once_waits_and_the_shape_keeps_its_plan():
    with at_once():
        assert attempts(1, patient.get, price=100) == [True]
    assert attempts(1, lambda: None, price=100) == [None]
    assert attempts(1, lambda: "ours", price=100) == ["ours"]


@pytest.mark.parametrize(
    ("error", "is_tried_again"), [(Unsupported, False), (ImportError, False), (MemoryError, True)]
)
def test_what_our_kernels_cannot_do_is_left_to_the_library(error, is_tried_again):
    def run():
        raise error

    assert attempts(3, run) == [None] * 3
    assert (attempts(200, lambda: "ours")[-1] == "ours") == is_tried_again


def test_a_kernel_that_does_not_compile_warns_and_other_faults_are_raised():
    def run(error):
        raise error("no good")

    with pytest.warns(RuntimeWarning, match="no good"):
        assert earning.attempt("a", 0, lambda: run(CompileError)) is None
    with pytest.raises(RuntimeError, match="no good"):
        earning.attempt("b", 0, lambda: run(RuntimeError))


def test_matrices_that_our_method_gives_up_on_seldom_pay_for_the_attempt():
    runs = []
    attempts(1000, lambda: runs.append(None))
    assert 5 < len(runs) < 50


def library_with(card, **changes):
    names = vars(numpy_arrays) | {"card": lambda *arrays: card}
    return SimpleNamespace(**names | {"is_particular": lambda x, is_product: False} | changes)


def routes(library, monkeypatch):
    """Of a large product, a tall QR, a stack's QR and a small system."""

    def array(*shape):
        return np.empty(shape, "float32")

    found = [
        products.gain_of(library, products.Request(array(4096, 4096), array(4096, 4096))),
        *(factors.gain_of(library, x, "reduced") for x in (array(2**20, 64), array(999, 32, 32))),
    ]
    monkeypatch.setattr(earning, "attempt", lambda key, price, run: found.append(key))
    systems.solved(library, np.eye(9, 3), np.ones((9, 1)), 1e-12, False)
    return [x for x in found if x]


@pytest.mark.parametrize(
    ("card", "is_measured"),
    [
        (("NVIDIA H100 80GB HBM3", 132), True),
        (("NVIDIA H200", 132), True),
        (("NVIDIA H100 80GB HBM3 MIG 3g.40gb", 60), False),
        (("NVIDIA H800", 132), False),  # Hopper with slow FP64
        (("NVIDIA A100-SXM4-80GB", 108), False),  # no clusters
        (("NVIDIA GeForce RTX 4090", 128), False),
        (("NVIDIA B200", 148), False),
        (None, False),
    ],
)
def test_only_a_measured_card_gets_our_kernels(monkeypatch, card, is_measured):
    assert gains.is_measured(card) == is_measured
    assert len(routes(library_with(card), monkeypatch)) == 4 * is_measured


def test_a_library_that_is_set_to_something_particular_keeps_its_calls(monkeypatch):
    library = library_with(("NVIDIA H200", 132), is_particular=lambda x, is_product: True)
    assert routes(library, monkeypatch) == []


@pytest.mark.gpu
def test_a_call_returns_while_its_kernels_compile_and_then_takes_them(
    cupy, card, monkeypatch, tmp_path
):
    from gpuperf.backends.cuda import compiler

    monkeypatch.setattr(compiler, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(card, "_loaded", {})
    monkeypatch.setattr(gains, "of_qr", lambda *sizes: gains.Gain(gains.HOUSEHOLDER, 1))
    a = cupy.asarray(np.random.default_rng(0).standard_normal((5, 53, 41)))
    theirs = cupy.linalg.qr(a)[1]
    assert all((qr(a)[1] == theirs).all() for _ in range(2))
    assert not card._loaded
    for future in [*compiler._under_way.values()]:
        future.result()
    assert cupy.allclose(qr(a)[1], theirs)
    assert card._loaded
