"""The launches of the batched and the QR kernels, without a GPU."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuperf.backends.cuda.plan import Hardware, Launch
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import BLAS_DTYPES, DTYPES
from gpuperf.linalg.cholesky import launches
from gpuperf.linalg.cholesky.bases import cholesky_schedule
from gpuperf.linalg.cholesky.launches import CholeskyPanel, Form
from gpuperf.linalg.cholesky.schedule import CholeskySchedule
from gpuperf.linalg.gemm import batched, batched_tilings
from gpuperf.linalg.gemm.product import Product
from gpuperf.linalg.householder.launches import ABSENT
from gpuperf.linalg.householder.schedule import PLACEHOLDERS, SCRATCH, HouseholderSchedule
from gpuperf.linalg.least_squares import blocked, systems, tree
from tests.helpers import assert_take_their_arguments, compiler
from tests.linalg.test_plans import CARDS, H100, SIDES, product

cards = st.sampled_from(CARDS)


def batch(dtype, m, n, k, count, card=H100, **keys):
    return batched.plan(card, product(m, n, k, dtype=dtype, count=count, **keys))


def system(dtype, members, m, n, k, card=H100):
    return tree.Tree(card, dtype, members, m, n, k, (m * n, n, 1), (m * k, k, 1), 1e-12)


def assert_fits(card, launch):
    assert 0 < launch.blocks < 2**31
    assert launch.kernel.threads <= 1024
    assert card.blocks_that_fit(launch.shared_bytes)


@given(st.integers(1, 2**30), st.integers(0, 2**30 - 1))
def test_a_divisor_divides_exactly(value, x):
    _, multiplier, shift = batched.divisor(value)
    assert multiplier < 2**32
    for number in (x, x // value * value, max(x // value * value - 1, 0)):
        assert number * multiplier >> shift == number // value


@given(cards, st.sampled_from(BLAS_DTYPES), SIDES, SIDES, SIDES, st.integers(1, 20))
def test_any_batch_fits_the_card(card, dtype, m, n, k, count):
    assert_fits(card, *batch(dtype, m, n, k, count, card).launches(0, 0))


@given(
    cards,
    st.sampled_from(BLAS_DTYPES),
    st.sampled_from([1, 3, 200, 5000]),
    st.integers(1, 700) | st.integers(1, 300_000),
    st.integers(1, 400),
    st.booleans(),
)
def test_any_qr_fits_the_card_and_its_workspace(card, dtype, members, m, n, is_explicit):
    schedule = cholesky_schedule(card, dtype, members, m, n, (m * n, 1, m) if is_explicit else None)
    steps = [x for x in schedule.steps() if isinstance(x, Launch)]
    panels = [x for x in steps if x.kernel.source.path == launches.FOLDER / "panel.cu"]
    assert all(card.blocks_that_fit(x.shared_bytes) for x in steps)
    assert panels or m < 4 * n
    for launch in panels:
        (panel, method), at_once = launch.arguments, card.blocks_that_fit(launch.shared_bytes)
        assert_fits(card, launch)
        assert panel.rows >= 4 * panel.cols
        assert launch.blocks <= card.sm_count * min(at_once, 256 // launch.kernel.threads)
        assert launch.cooperative == (panel.ranks > 1)
        teams = launch.blocks // panel.ranks
        assert method.tally.value + 8 + 4 * teams <= method.scratch.value
        assert method.scratch.value + teams * method.team_bytes <= SCRATCH + schedule.scratch_bytes


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_a_tall_qr_is_one_kernel_whose_workspace_does_not_grow_with_it(dtype):
    for strides in (None, (0, 1, 2**24)):
        schedule = CholeskySchedule(H100, dtype, 1, 2**24, 128, strides)
        assert [type(x).__name__ for x in schedule.steps()] == ["Clear", "Launch"]
        assert schedule.scratch_bytes < 20 << 20


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_a_tall_q_of_many_columns_needs_no_copies_of_its_size(dtype):
    m, n = 2**20, 500
    schedule = cholesky_schedule(H100, dtype, 1, m, n, (0, 1, m))
    assert schedule.scratch_bytes < m * n * DTYPES[dtype].item_bytes / 6


def test_the_workspace_of_a_large_batch_is_less_than_half_of_it():
    schedule = cholesky_schedule(H100, "float64", 100, 4000, 4000)
    assert schedule.scratch_bytes < 100 * 4000**2 * 8 / 2


@given(
    cards,
    st.sampled_from([1, 3, 40, 900]),
    st.integers(1, 9000),
    st.integers(1, 600),
    st.booleans(),
)
def test_the_vendors_products_stay_inside_their_arrays(card, members, m, n, is_explicit):
    strides = (m * n, 1, m) if is_explicit else None
    schedule, side = cholesky_schedule(card, "float64", members, m, n, strides), min(m, n)
    lengths = [8 * members * x for x in (m * n, m * side, side * n)] + [schedule.scratch_bytes]
    for step in (x for x in schedule.steps() if isinstance(x, Product)):
        sides = (step.m, step.k), (step.k, step.n), (step.m, step.n)
        for x, trans, shape in zip((step.a, step.b, step.c), step.trans + "N", sides, strict=True):
            rows, cols = shape if trans == "N" else shape[::-1]
            end = x.pointer + 8 * ((step.count - 1) * x.stride + (cols - 1) * x.ld + rows)
            assert rows <= x.ld
            assert any(
                start <= x.pointer < end <= start + length
                for start, length in zip(PLACEHOLDERS, lengths, strict=True)
            )


@pytest.mark.parametrize("kind", [cholesky_schedule, HouseholderSchedule])
def test_the_presets_largest_square_has_fewer_steps_than_the_launch_queue_holds(kind):
    assert len([*kind(H100, "complex128", 1, 8192, 8192).steps()]) < 1010


@given(cards, st.sampled_from(BLAS_DTYPES), SIDES, st.integers(1, 130), st.integers(1, 70))
def test_any_tree_fits_the_card_and_its_pieces_cover_the_rows(card, dtype, long, short, k):
    for m, n in ((long, short), (short, long)):
        if not tree.takes(dtype, m, n, k, card):
            continue
        steps = [*system(dtype, 3, m, n, k, card).steps()]
        for launch in steps:
            assert_fits(card, launch)
            level = launch.arguments[0]
            assert 0 < level.rows - (level.pieces - 1) * level.piece_rows <= level.piece_rows
            assert level.piece_rows >= level.n
        assert steps[0].arguments[0].rows == max(m, n)
        assert [x.arguments[0].out.is_callers for x in steps] == [0] * (len(steps) - 1) + [1]


def test_an_old_card_and_too_large_a_problem_are_refused():
    old = Hardware(75, 40, 64 << 10)
    for make, message in [
        (lambda: CholeskySchedule(old, "float64", 1, 9, 3), "this card has 7.5"),
        (lambda: batch("float64", 8, 8, 8, 1, old), "this card has 7.5"),
        (lambda: CholeskySchedule(H100, "float64", 1, 2**31, 3), "at most 1073741824 rows"),
        (lambda: batch("float64", 1, 1, 1, 2**31).launches(0, 0), "number of tiles"),
    ]:
        with pytest.raises(Unsupported, match=message):
            make()


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90a"])
@pytest.mark.each_cuda
def test_every_kernel_compiles_and_takes_the_arguments_that_it_is_given(architecture):
    found = [
        replace(
            batch(dtype, 128, 128, 128 + index % 2, 9, trans=trans, beta=index % 2), tiling=x.tiling
        ).launch("kExact")
        for dtype, trans in zip(BLAS_DTYPES, ("TN", "NN", "NC", "CT"), strict=True)
        for index, x in enumerate(batched_tilings.CANDIDATES[dtype])
    ]
    for dtype, members, n in (("float32", 1, 70), ("complex128", 9999, 20)):
        panel = CholeskyPanel(H100, dtype, members, 1000, n)
        found.append(panel.launch((ABSENT,) * 5, 0, Form.POSITIVE, 0))
    panel = CholeskyPanel(H100, "complex64", 1, 1000, 80)
    found += [panel.inversion(*[ABSENT] * 4), panel.repair(*[ABSENT] * 5, tally=0)]
    found.append(next(system("complex64", 1, 9, 3, 1).steps()))
    by_blocks = blocked.Blocked(H100, "float32", 1, 9, 3, 1, (0, 3, 1), (0, 1, 1), 1e-12, False)
    found += [next(by_blocks.before()), *by_blocks.after()]
    files = {*batched_tilings.FILES, *systems.FOLDER.glob("*.cu"), *launches.FOLDER.glob("*.cu")}
    assert {launch.kernel.source.path for launch in found} == files
    assert_take_their_arguments(found, architecture)


@pytest.mark.parametrize(
    ("dtype", "members", "m", "width"),
    [
        ("float64", 1, 2048, 64),
        ("float64", 1, 9000, 128),
        ("float64", 4, 2048, 128),
        ("float64", 4, 1000, 64),
        ("float32", 1, 2048, 128),
        ("complex64", 64, 2048, 64),
    ],
)
def test_short_panels_are_narrow_unless_the_updates_gain_more(dtype, members, m, width):
    steps = cholesky_schedule(H100, dtype, members, m, 256, None).steps()
    assert next(x for x in steps if isinstance(x, Launch)).arguments[0].cols == width


def test_the_panels_rare_work_lies_behind_all_other_code():
    source = (
        CholeskyPanel(H100, "float32", 1, 1000, 32).launch((ABSENT,) * 5, 0, 0, 0).kernel.source
    )
    log = compiler().compile_kernel(source, "sm_90a").log
    are_rare = ["seldom" in x for x in re.findall(r"Function properties for (\w+)", log)]
    assert any(are_rare) and are_rare == sorted(are_rare)
