from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from gpuperf.backends import formats
from gpuperf.backends.cuda.plan import Source
from gpuperf.core.errors import UsageError
from gpuperf.operations.exact import integers, patterns
from gpuperf.operations.registry import BUILT_IN
from tests.helpers import compiler, jobs_for, measure_here, opened, outcomes_of, statuses

OPERATION = BUILT_IN["exact_gemm"]
DTYPES = OPERATION.axes["dtype"].choices


def point_at(dtype, *size, **axes):
    out_dtype = "float64" if dtype == "float64" else "float32"
    return OPERATION.point(size, dtype=dtype, out_dtype=out_dtype, **axes)


def spoilt(device, spoil, dtype="float32", **entry):
    """The baseline's outcome, if `spoil(c, number)` follows each of its calls."""
    entry = {"operation": "exact_gemm", "dtype": dtype, "sizes": "48x32x64", **entry}
    (job,) = jobs_for(device, entry | {"trans": "TN"})
    honest, numbers = job.entries[0], count()

    def prepare(on, gemm):
        call = honest.contender.prepare(on, gemm)
        return lambda: (call(), spoil(gemm.c.array[0], next(numbers)))

    faulty = replace(honest, contender=replace(honest.contender, prepare=prepare))
    (outcome,) = measure_here(replace(job, entries=(faulty,)))
    if "compute capability" in outcome.reason:
        pytest.skip(outcome.reason)
    return outcome


def flip(c):
    c[:, 7].view(f"u{c.itemsize}")[5:6] ^= 1


@pytest.mark.parametrize("dtype", DTYPES)
def test_one_flipped_low_bit_is_wrong_and_is_named(device, dtype):
    outcome = spoilt(device, lambda c, number: flip(c), dtype)
    assert (outcome.status, outcome.samples) == ("wrong", [])
    assert outcome.reason.startswith("1 wrong element of C: row 5, column 7 is ")
    assert outcome.reason.endswith("(bit 0 differs)")


@pytest.mark.parametrize(("which", "words"), [(3, "a timed call"), (400, "a sustained call")])
def test_one_wrong_call_among_right_ones_is_caught(device, which, words):
    def spoil(c, number):
        if number == which:
            flip(c)

    outcome = spoilt(device, spoil, launch="eager", sustained_s=1)
    assert outcome.status == "wrong"
    assert outcome.reason.startswith(f"it passed its checks, but {words} did not: 1 wrong element")


def test_a_write_outside_c_is_wrong():
    def spoil(c, number):
        np.lib.stride_tricks.as_strided(c, (c.size + 1,), (c.itemsize,))[-1] = 0

    assert spoilt("cpu", spoil).reason == "it wrote past the end of C"


@pytest.mark.parametrize("k", [1, 17, 256, 4096, 16384, integers.LONGEST_K])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_number_fits_its_dtype_and_every_sum_has_room(dtype, k):
    a, b = (x.on_host() for x in integers.factors(point_at(dtype, 8, 8, k), False, 0))
    for numbers in (a, b):
        stored = formats.rounded(np, numbers.astype(point_at(dtype, 1).out_dtype), dtype)
        assert (stored == numbers).all() and numbers.all()
    room = 2.0 ** {"float64": 53, "float8_e4m3": 14}.get(dtype, 24)
    deviation = np.sqrt(np.mean(a.astype(float) ** 2 @ b.astype(float).T ** 2))
    assert 7.5 * deviation < room


@pytest.mark.parametrize(("dtype", "bits"), [("float32", 11), ("bfloat16", 8), ("float8_e4m3", 4)])
def test_both_factors_use_the_whole_mantissa(dtype, bits):
    for factor in integers.factors(point_at(dtype, 8, 8, 16384), False, 0):
        assert np.abs(factor.on_host()).max() == 2**bits


USERS = """
def right(a, b, c, alpha, beta):
    c[...] = a @ b

def idle(a, b, c, alpha, beta):
    pass

def adds(a, b, c, alpha, beta):
    c += a @ b

def short(a, b, c, alpha, beta):
    a = a.copy()
    a.view("u4")[...] &= 0xFFFFE000
    c[...] = a @ b
"""


@pytest.fixture
def users(tmp_path):
    (file := tmp_path / "mine.py").write_text(USERS)

    def outcomes(function, trans="NN", **keys):
        declared = {"name": "mine", "operation": "exact_gemm", "python": f"{file}:{function}"}
        return statuses(outcomes_of("cpu", declared | keys, "9x25x300", trans=trans))

    return outcomes


@pytest.mark.parametrize("trans", ["NN", "NT", "TN", "TT"])
@pytest.mark.parametrize("layout", ["column", "row", {"a": "row"}])
def test_a_users_contender_is_right_in_every_layout(users, trans, layout):
    assert users("right", trans, layout=layout, plain=True) == {("ok", "")}


def test_a_users_faults_are_named(users):
    assert users("idle") == {("wrong", "225 wrong elements of C: row 0, column 0 was not written")}
    ((status, _),) = users("adds")
    assert status == "wrong"


def test_lost_low_bits_of_the_inputs_are_wrong_unless_declared(users):
    ((status, reason),) = users("short")
    assert status == "wrong" and reason.startswith("on numbers that use every bit")
    assert users("short", arithmetic="tf32") == {("ok", "")}
    assert users("short", arithmetic="bf16") == {
        ("unsupported", "bf16 arithmetic cannot hold these float32 inputs exactly")
    }


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"sizes": "8x8x65537"}, "exact up to K = 65536"),
        ({"dtype": "bfloat16", "out_dtype": "bfloat16"}, "is float32, not bfloat16"),
    ],
)
def test_what_cannot_be_exact_is_refused(keys, words):
    with pytest.raises(UsageError, match=words):
        jobs_for("cpu", {"operation": "exact_gemm", "sizes": 8, **keys})


@pytest.mark.each_cuda
def test_the_kernels_compile_and_take_the_structures_that_they_are_given():
    module = Source(integers.FILE, integers.ENTRIES[0], together=integers.ENTRIES)
    binary = compiler().compile_kernel(module, "sm_75")
    factor, pattern = len(bytes(integers.Factor())), len(bytes(patterns.Pattern()))
    assert {binary.function(entry).parameter_bytes for entry in integers.ENTRIES} == {
        *((8, factor, 4, 4), (8, factor, factor), (8, 8, 8, 8, 8))
    }
    rewrite = compiler().compile_kernel(patterns.SOURCE, "sm_75").function("rewrite")
    assert rewrite.parameter_bytes == (8, 8, pattern, pattern, 8)


@pytest.mark.gpu
@pytest.mark.parametrize("layout", [("column",) * 3, ("row", "column", "row")])
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_card_and_the_host_make_the_same_numbers_and_answer(dtype, layout):
    point = point_at(dtype, 131, 270, 21, trans="NT")
    for is_sparse in (False, True)[: 1 + (dtype == point.out_dtype)]:
        made = []
        for device in map(opened, ("cpu", "cuda")):
            buffers = integers.Buffers(device, point, layout)
            buffers.load(*integers.factors(point, is_sparse, 1))
            arrays = *buffers.workspace.arrays, buffers._answer
            made.append([device.to_host(x.reshape(-1).view("u1")).tobytes() for x in arrays])
        assert made[0] == made[1]
