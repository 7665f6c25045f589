"""What `matmul` makes of shapes and strides, with NumPy in place of the kernels."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from gpuperf.backends.cuda.plan import Launch
from gpuperf.linalg import placeholders
from gpuperf.linalg.gemm import batched, routes, split_fp16, stream_k
from gpuperf.linalg.gemm.broadcasting import arrange, result_shape
from gpuperf.linalg.gemm.product import Matrices
from gpuperf.linalg.gemm.strides import View
from tests.linalg.matrices import integers
from tests.linalg.test_plans import H100, product

K = 7
SHAPES = [
    *(((K,), (K,)), ((5, K), (K,)), ((K,), (K, 6)), ((5, K), (K, 6)), ((1, K), (K, 1))),
    *(((4, 5, K), (K,)), ((K,), (4, K, 6)), ((4, 5, K), (K, 6)), ((5, K), (4, K, 6))),
    *(((1, 5, K), (4, K, 6)), ((4, 1, K), (K, 6)), ((2, 3, 5, K), (2, 3, K, 6))),
    *(((2, 1, 5, K), (3, K, 6)), ((2, 1, 4, 5, K), (3, 1, K, 6))),
]


def laid_out(data, shape):
    """Small integers with their axes in any order, padded and perhaps reversed."""
    order = data.draw(st.permutations(range(len(shape))))
    padded = integers("float64", *(shape[x] + data.draw(st.integers(0, 1)) for x in order))
    x = padded.transpose(np.argsort(order))[(*map(slice, shape), ...)]
    x = np.flip(x, 0) if shape and data.draw(st.booleans()) else x
    return x if View.of(x).has_unit_stride else x.copy()


def run(arranged, a, b, c):
    p, arrays = arranged.product, (b, a, c) if arranged.swapped else (a, b, c)

    def stack(x, matrices, offset, sides, trans):
        from_offset = as_strided(x, (2,), (8 * offset,))[1:]
        steps = (1, matrices.ld) if trans == "N" else (matrices.ld, 1)
        return as_strided(
            from_offset, (p.count, *sides), [8 * x for x in (matrices.stride, *steps)]
        )

    for offsets in arranged.offsets:
        sides = (p.m, p.k), (p.k, p.n), (p.m, p.n)
        left, right, result = map(stack, arrays, (p.a, p.b, p.c), offsets, sides, p.trans + "N")
        result += left @ right


@pytest.mark.parametrize("shapes", SHAPES)
@given(st.data())
@settings(max_examples=30)
def test_every_element_is_computed_once_as_numpy_would(shapes, data):
    a, b = (laid_out(data, shape) for shape in shapes)
    assert result_shape(*shapes) == (a @ b).shape
    c = laid_out(data, result_shape(*shapes))
    answer, arranged = c + a @ b, arrange("float64", *map(View.of, (a, b, c)))
    run(arranged.one_by_one() if data.draw(st.booleans()) else arranged, a, b, c)
    np.testing.assert_array_equal(c, answer)


@pytest.mark.parametrize(
    ("a", "b", "count", "calls"),
    [
        ((2, 3, 5, K), (2, 3, K, 6), 6, 1),
        ((9, 5, K), (K, 6), 1, 1),
        ((2, 1, 5, K), (3, K, 6), 3, 2),
    ],
)
def test_stacks_take_as_few_calls_as_their_strides_allow(a, b, count, calls):
    arranged = arrange("float64", *(View.of(np.empty(x)) for x in (a, b, result_shape(a, b))))
    assert (arranged.product.count, len(arranged.offsets)) == (count, calls)


def test_a_stack_is_joined_only_up_to_the_limit():
    views = [View.of(np.empty(x)) for x in ((9, 5, K), (K, 6), (9, 5, 6))]
    counts = [arrange("float32", *views, most).product.count for most in (45 * K, 45 * K - 1)]
    assert counts == [1, 9]


@pytest.mark.parametrize(
    ("module", "sides", "dtype"),
    [
        (stream_k, (1000, 1000, 1000), "float32"),
        (stream_k, (128, 128, 32768), "float32"),
        (split_fp16, (128, 128, 32768), "float32"),
        (split_fp16, (3000, 3000, 3000), "float32"),
        (split_fp16, (300, 300, 300), "complex64"),
        (batched, (30, 30, 30), "complex128"),
    ],
)
def test_filled_placeholders_are_the_launches_that_planning_would_give(module, sides, dtype):
    def launches(addresses, alpha, beta):
        plain = product(*sides, dtype=dtype)
        pointed = {
            x: replace(getattr(plain, x), pointer=y) for x, y in zip("abc", addresses, strict=False)
        }
        plan = module.plan(H100, replace(plain, **pointed, alpha=alpha, beta=beta))
        return plan.launches(*addresses[3:])

    def flat(each):
        return [(x.kernel, x.blocks, [*map(bytes, x.arguments)]) for x in each]

    empty, real = (
        placeholders.addresses([8, 0, 8, 0, 0]),
        [1 << 40 | 8, 2 << 40, 3 << 40 | 8, 4 << 40, 5 << 40],
    )
    planned = launches(empty, placeholders.SCALAR, placeholders.SCALAR)
    placeholders.Placeholders(planned, empty).fill(real, (2 - 1j, 0.5j + 3))
    assert flat(planned) == flat(launches(real, 2 - 1j, 0.5j + 3))


def test_an_unsigned_64_bit_argument_is_no_address():
    class Argument(ctypes.Structure):
        _fields_ = (("data", placeholders.Address), ("seed", ctypes.c_uint64))

    (empty,) = placeholders.addresses([0])
    both, count = Argument(empty + 16, empty + 16), ctypes.c_uint64(7)
    placeholders.Placeholders([Launch(None, 1, 0, (both, count))], [empty]).fill([4096], (1, 0))
    assert (both.data.value, both.seed, count.value) == (4112, empty + 16, 7)


@pytest.mark.parametrize(
    ("sides", "keys", "is_measured", "is_ours"),
    [
        ((4096, 4096, 4096), {}, True, True),
        ((4096, 1, 4096), {}, True, False),
        ((4096, 4096, 4096), {"dtype": "float64"}, True, False),
        ((4096, 4096, 4096), {"dtype": "float64", "a": Matrices(0, -4096)}, False, True),
        ((64, 64, 64), {"count": 1024}, True, True),
        ((64, 64, 64), {"count": 1024}, False, False),
        ((4096, 4096, 4096), {}, False, False),
    ],
)
def test_the_vendor_gets_what_it_is_faster_at_and_can_take(sides, keys, is_measured, is_ours):
    plan = routes.own_plan(H100, replace(product(*sides), **keys), "own", is_measured)
    assert (plan is not None) == is_ours


def test_an_environment_that_forces_tf32_on_the_vendor_keeps_single_precision_ours(monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    assert routes.own_plan(H100, product(4096, 4096, 4096, dtype="complex64"), "fp32", False)
