"""split_int8's tables and plans, without a GPU."""

from dataclasses import replace
from fractions import Fraction
from math import gcd, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuperf.core.errors import Unsupported
from gpuperf.linalg.gemm import batched, routes, split_int8
from gpuperf.linalg.gemm.modular import launches
from gpuperf.linalg.gemm.modular.scheme import SCHEMES, roundings_allowed
from tests.helpers import assert_take_their_arguments
from tests.linalg.test_plans import H100, product

DTYPES = st.sampled_from([*SCHEMES])
SIDES = st.integers(16, 300) | st.integers(16, 70_000)
TABLES = {dtype: scheme.argument(4096) for dtype, scheme in SCHEMES.items()}


def dot_of_bytes(x, word):
    return sum((x >> shift & 255) * (word >> shift & 255) for shift in range(0, 32, 8))


def reduced(x, modulus):
    assert 0 <= x < 2**22
    return x - int(x * Fraction(modulus.reciprocal)) * int(modulus.value)


def planes_of(real, imaginary, modulus, parts):
    """As residues.cu works them out."""
    re, im = (
        dot_of_bytes(x + 2**63, low) + dot_of_bytes(x + 2**63 >> 32, high) + bias
        for x, (low, high, bias) in ((real, modulus.real), (imaginary, modulus.imaginary))
    )
    sums = [re + im, re - im + modulus.headroom] if parts == 2 else [re]
    return [reduced(x, modulus) for x in sums]


def rebuilt(residues, level):
    """As rebuild.cu does, which needs each digit's sum to be exact."""
    sums = [
        sum(
            Fraction(cofactor[i]) * x
            for x, cofactor in zip(residues, level.cofactors, strict=False)
        )
        / 2**900
        for i in range(3)
    ]
    assert all(x.denominator == 1 and x < 2**53 for x in sums)
    turns = round((sums[2] * 2**40 + sums[1]) * Fraction(level.reciprocal) / 2**174)
    digits = (x - turns * Fraction(p) * 2**174 for x, p in zip(sums, level.digits, strict=True))
    return sum(x * 2 ** (40 * i) for i, x in enumerate(digits))


@given(DTYPES, st.integers(0, 2), st.lists(st.floats(-1, 1), min_size=4, max_size=4))
def test_the_tables_give_back_any_product_within_the_radius(dtype, more, shares):
    scheme, tables = SCHEMES[dtype], TABLES[dtype]
    level, parts = tables.levels[more], scheme.parts
    a, b, c, d = (int(x * level.radius / parts**0.5) for x in shares)
    b, d = (b, d) if parts == 2 else (0, 0)
    found = []
    for modulus, inverse in zip(
        tables.moduli[: scheme.fewest + more], level.inverses, strict=False
    ):
        pairs = zip(planes_of(a, b, modulus, parts), planes_of(c, d, modulus, parts), strict=True)
        u, v = [*(reduced(dot_of_bytes(x * y, inverse), modulus) for x, y in pairs), 0][:2]
        found.append((u + v, reduced(dot_of_bytes(u | v << 8, modulus.root), modulus)))
    real, imaginary = (rebuilt(x, level) for x in zip(*found, strict=True))
    assert (real, imaginary) == (a * c - b * d, a * d + b * c)


@pytest.mark.parametrize("dtype", SCHEMES)
def test_the_moduli_are_coprime_and_no_integer_overflows(dtype):
    moduli = SCHEMES[dtype].moduli
    assert all(gcd(p, prod(moduli) // p) == 1 for p in moduli)
    assert (max(moduli) - 1) ** 2 * launches.MOST_TERMS < 2**32
    assert TABLES[dtype].levels[-1].radius < 2**63


@given(st.integers(16, 2**16))
def test_the_bound_is_under_the_textbooks(k):
    assert roundings_allowed(k) + 1 < k


@given(DTYPES, SIDES, SIDES, SIDES, st.integers(1, 3))
def test_the_workspace_is_what_the_docs_say(dtype, m, n, k, count):
    plan = split_int8.plan(H100, product(m, n, k, dtype=dtype, count=count))
    m, n, k = -(-m // 256) * 256, -(-n // 256) * 256, -(-k // 128) * 128
    planes = {"float64": 16, "complex128": 34}[dtype]
    stated = count * (planes * (m * k + n * k + m * n) + 8 * (m + n))
    assert plan.scratch_bytes <= min(stated, 8 << 30)
    assert all(piece.product.k <= launches.MOST_TERMS for piece in plan.pieces)


@pytest.mark.parametrize("trans", ["NN", "NT", "TN", "TT"])
def test_the_pieces_make_up_the_product(trans):
    (m, n, k), count, generator = (600, 300, 520), 2, np.random.default_rng(0)
    whole = product(m, n, k, trans, "float64", count=count, alpha=2.0, beta=3.0)
    sizes = {"a": m * k, "b": k * n, "c": m * n}
    whole = replace(whole, **{x: replace(getattr(whole, x), stride=sizes[x]) for x in sizes})
    memory = {x: generator.integers(-9, 9, count * size).astype(float) for x, size in sizes.items()}

    def views(one):
        shapes = (one.m, one.k), (one.k, one.n), (one.m, one.n)
        for name, shape, letter in zip("abc", shapes, trans + "N", strict=True):
            x = getattr(one, name)
            steps = x.stride, *((1, x.ld) if letter == "N" else (x.ld, 1))
            yield np.lib.stride_tricks.as_strided(
                memory[name][(x.pointer - getattr(whole, name).pointer) // 8 :],
                (one.count, *shape),
                [8 * step for step in steps],
            )

    a, b, found = views(whole)
    answer, pieces = 2 * a @ b + 3 * found, split_int8.plan(H100, whole, 4 << 20).pieces
    for one in (piece.product for piece in pieces):
        a, b, c = views(one)
        c[...] = one.alpha * a @ b + one.beta * c
    assert len(pieces) > 12
    np.testing.assert_array_equal(found, answer)


@pytest.mark.parametrize(
    ("dtype", "sides", "count", "is_split"),
    [
        ("float64", (2048,) * 3, 1, False),
        ("float64", (4096,) * 3, 1, True),
        ("float64", (8192, 8192, 512), 1, False),
        ("float64", (256, 256, 65536), 1, False),
        ("complex128", (1024,) * 3, 1, False),
        ("complex128", (1024,) * 3, 100, True),
        ("complex128", (2048,) * 3, 1, True),
        ("complex128", (8192, 8192, 8), 1, False),
    ],
)
def test_matmul_routes_to_it_where_it_gains(dtype, sides, count, is_split):
    one = product(*sides, dtype=dtype, count=count)
    assert (
        isinstance(routes.own_plan(H100, one, "fp64_int8", True), split_int8.SplitInt8) == is_split
    )
    assert routes.own_plan(H100, one, "fp64", True) is None
    assert routes.own_plan(replace(H100, capability=80), one, "fp64_int8", False) is None


def test_another_card_is_told_what_it_lacks_and_short_sums_are_native():
    with pytest.raises(Unsupported, match="wgmma and TMA"):
        split_int8.plan(replace(H100, capability=100), product(64, 64, 64, dtype="float64"))
    for keys in ({"k": 15}, {"k": 64, "alpha": 0}):
        plan = split_int8.plan(H100, product(64, 64, dtype="float64", **keys))
        assert isinstance(plan, batched.Batched)


@pytest.mark.each_cuda
@pytest.mark.parametrize("dtype", SCHEMES)
def test_every_kernel_compiles_and_takes_the_arguments_that_it_is_given(dtype):
    found = split_int8.plan(H100, product(4096, 4096, 4096, dtype=dtype)).launches(0, 0)
    own = {launch.kernel.source.path for launch in found if not launch.stands_in}
    assert own == {*launches.FILES} == {*launches.FILES[0].parent.glob("*.cu")}
    assert_take_their_arguments(found, "sm_90a")
