"""Launchers, set-ups, layouts and tensors."""

from importlib.util import find_spec

import pytest

from gpuperf.backends.cuda import tools
from tests.helpers import DATA, ROOT, outcomes_of, own, statuses

OK = {("ok", "")}
BOTH = ["queued", "graph"]
SOFTMAX = [ROOT / "examples/softmax.py"]
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")


def written(tmp_path, text, **keys):
    (tmp_path / "mine.py").write_text(text)
    return {
        "name": "mine",
        "operation": "sgemm",
        "python": f"{tmp_path}/mine.py:f",
        "plain": True,
    } | keys


def test_a_set_up_sees_the_point_once_and_hands_on_its_state(tmp_path):
    text = """
import numpy
seen = []
def before(point):
    seen.append(point)
    return lambda: numpy.empty((point.m, point.n), point.dtype)
def f(a, b, c, alpha, beta, state):
    assert len(seen) == 1
    c[...] = numpy.matmul(a, b, out=state())
"""
    assert statuses(outcomes_of("cpu", written(tmp_path, text, setup="before"), "5x7x9")) == OK
    (outcome,) = outcomes_of("cpu", written(tmp_path, text, setup="befor"), "5x7x9")
    assert "did you mean 'before'" in outcome.reason


def test_each_operand_lies_as_it_is_declared(tmp_path):
    text = """
def f(a, b, c, alpha, beta):
    assert (a.strides, b.strides, c.strides) == ((36, 4), (4, 36), (28, 4))
    c[...] = a @ b
"""
    declaration = written(tmp_path, text, layout={"a": "row", "c": "Row Major"})
    assert statuses(outcomes_of("cpu", declaration, "5x7x9")) == OK


@needs_torch
@devices
@pytest.mark.parametrize(
    ("function", "operation", "size", "dtype"),
    [
        ("multiply", "sgemm", "35x79x19", "float32"),
        ("with_a_temporary", "gemm", "32x48x64", "bfloat16"),
        ("with_a_temporary", "batched_gemm", "5x7x9", "complex128"),
        ("softmax", "softmax", "33x70", "float16"),
    ],
)
def test_tensors_share_the_operands_memory_and_the_timed_stream(
    device, function, operation, size, dtype
):
    keys = {"arrays": "torch", "plain": operation != "softmax"}
    declaration = own(function, operation, "tensor_contenders.py", **keys)
    outcomes = outcomes_of(device, declaration, size, SOFTMAX, dtype=dtype, launch=BOTH)
    assert statuses(outcomes) == OK
    assert [x.entry.mode.launch for x in outcomes] == (["eager"] if device == "cpu" else BOTH)


@needs_torch
@devices
def test_returned_tensors_are_judged_unless_they_could_work_late(device):
    factor, late = (
        own(function, operation, "tensor_contenders.py", arrays="torch")
        for function, operation in (("factor", "qr"), ("subclass", "softmax"))
    )
    assert statuses(outcomes_of(device, factor, "40x9", launch="eager")) == OK
    (outcome,) = outcomes_of(device, late, "8x8", SOFTMAX)
    assert (outcome.status, "Late" in outcome.reason) == ("wrong", True)


@needs_torch
@pytest.mark.gpu
@pytest.mark.parametrize(
    "file", ["tests/data/tensor_contenders.py:compiled", "examples/triton_matmul.py:multiply"]
)
def test_compiled_python_is_queued_and_captured(file):
    declaration = {"name": "mine", "operation": "gemm", "python": str(ROOT / file), "plain": True}
    declaration |= {"arrays": "torch", "layout": "row"}
    outcomes = outcomes_of("cuda", declaration, "200x136x264", dtype="float16", launch=BOTH)
    assert [(x.status, x.reason, x.entry.mode.launch) for x in outcomes] == [
        ("ok", "", x) for x in BOTH
    ]


def launcher(function, **keys):
    return {
        "name": "mine",
        "operation": "sgemm",
        "library": f"{DATA}/launchers.cu{function}",
    } | keys


@pytest.mark.gpu
@pytest.mark.skipif(not tools.find("nvcc"), reason="needs nvcc")
class TestLaunchers:
    ARGUMENTS = "m, n, k, alpha, a, b, beta, c"

    def test_the_example_is_queued_and_captured(self):
        file = f"{ROOT}/examples/launcher.cu:multiply"
        declaration = launcher("", library=file, arguments=self.ARGUMENTS, layout="row")
        outcomes = outcomes_of("cuda", declaration, "35x79x19", launch=BOTH)
        assert [(x.status, x.entry.mode.launch) for x in outcomes] == [("ok", x) for x in BOTH]
        assert outcomes[0].compiler.startswith("nvcc") and outcomes[0].details["registers"]
        assert outcomes_of("cuda", declaration, "600000x1x1")[0].status == "unsupported"

    def test_one_on_the_default_stream_calls_cublas_after_its_set_up(self):
        keys = {"arguments": self.ARGUMENTS, "setup": "theirs::prepare"}
        outcomes = outcomes_of(
            "cuda", launcher(":theirs::by_blas<size_t>", **keys), "350x79x190", launch=BOTH
        )
        assert [(x.status, x.entry.mode.launch) for x in outcomes] == [
            ("ok", "queued"),
            ("ok", "eager"),
        ]

    def test_a_batch_is_taken(self):
        declaration = launcher("", operation="batched_gemm", dtype="float64")
        assert statuses(outcomes_of("cuda", declaration, "5x7x9")) == OK

    def test_a_refused_launch_is_a_failure(self):
        (outcome,) = outcomes_of("cuda", launcher(":too_many_threads", arguments="c"), 8)
        assert (outcome.status, "too_many_threads returned" in outcome.reason) == ("failed", True)
