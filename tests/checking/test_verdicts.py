"""Faults that one distribution hides, and honest kernels that look like them, on NumPy and CuPy."""

import re

import ml_dtypes
import numpy as np
import pytest

import gpuperf
from gpuperf.checking import pieces
from gpuperf.checking.arrays import native

BF16, FP8 = np.dtype(ml_dtypes.bfloat16), np.dtype(ml_dtypes.float8_e4m3fn)


def normal(xp, *shape, dtype="float32", seed=0):
    return xp.asarray(np.random.default_rng(seed).standard_normal(shape).astype(dtype))


def assert_wrong(result, reason):
    assert not result.ok and re.search(reason, result.reason), result


def test_an_overflow_shows_on_rescaled_inputs_unless_stress_is_off(xp):
    def stable(x):
        return x.max(1) + xp.log(xp.exp(x - x.max(1, keepdims=True)).sum(1))

    def naive(x):
        return xp.log(xp.exp(x).sum(1))

    inputs = (normal(xp, 8, 300),)
    assert_wrong(result := gpuperf.check(naive, stable, inputs, seed=5), "on x times 256, seed 5: ")
    assert (result.inputs[0] == 256 * inputs[0]).all()
    assert gpuperf.check(naive, stable, inputs, stress=False).flags == ("no-stress",)


def test_positive_inputs_hide_no_missing_relu(xp):
    inputs = (abs(normal(xp, 500)),)
    assert_wrong(gpuperf.check(lambda x: x + 0, lambda x: x.clip(min=0), inputs), "x centred")


@pytest.mark.parametrize(("kept", "edge"), [(slice(1, None), "first"), (slice(-1), "last")])
def test_a_dropped_edge_shows_in_a_long_16_bit_sum(xp, kept, edge):
    def mean(x, kept=slice(None)):
        return (abs(x[kept].astype("float64")).sum() / len(x)).astype(x.dtype)

    x = normal(xp, 20000, dtype="float16")
    assert_wrong(gpuperf.check(lambda x: mean(x, kept), lambda x: mean(x), (x,)), f"{edge} slices")


def test_an_elementwise_operation_gets_no_allowance_for_long_sums(xp):
    result = gpuperf.check(lambda x: x + 0, lambda x: x * (1 - 1e-5), (normal(xp, 40000),))
    assert_wrong(result, "too large by 1.0e-05")


def test_inputs_outside_the_domain_are_skipped(xp):
    inputs = (abs(normal(xp, 400)) + 1,)
    assert gpuperf.check(lambda x: xp.log(abs(x)), lambda x: xp.log(x), inputs).cases > 5


def test_what_a_kernel_may_rely_on_is_kept(xp):
    a, weights = normal(xp, 24, 24), abs(normal(xp, 24, 24, seed=1))
    inputs = a + a.T, xp.triu(a), weights / weights.sum(1, keepdims=True), (a > 0).astype("float32")

    def reference(symmetric, upper, probabilities, mask):
        return symmetric + upper + probabilities.sum(1) + mask

    def relying(symmetric, upper, probabilities, mask):
        return symmetric.T + xp.triu(upper) + 1 + mask * mask

    assert gpuperf.check(relying, reference, inputs).cases > 20


def test_a_form_that_cancels_far_from_zero_is_flagged(xp):
    result = gpuperf.check(
        lambda x: (x * x).mean(1) - x.mean(1) ** 2, lambda x: x.var(1), (normal(xp, 40, 200),)
    )
    assert result.ok and result.flags == ("unstable",)


def test_truncation_is_wrong_and_a_small_slope_is_flagged():
    def tripled(x, factor=3):
        return (x.astype("float32") * np.float32(factor)).astype(x.dtype)

    def cut(x):
        return ((x.astype("float32") * 3).view("u4") >> 16).astype("u2").view(BF16)

    def check(mine):
        return gpuperf.check(mine, lambda x: x * 3, (normal(np, 4000, dtype=BF16),))

    assert check(tripled).flags == ()
    assert_wrong(check(cut), "truncates to bfloat16")
    assert check(lambda x: tripled(x, 3.007)).flags == ("biased",)
    assert_wrong(check(lambda x: tripled(x, 3.03)), r"too large by 1.0e-02")


def test_sums_kept_in_16_bits_are_wrong(xp):
    def short(a, b):
        total = xp.zeros((len(a), b.shape[1]), a.dtype)
        for k in range(0, len(b), 4):
            total += (a[:, k : k + 4].astype("float32") @ b[k : k + 4]).astype(a.dtype)
        return total

    def product(a, b):
        return (a.astype("float64") @ b).astype(a.dtype)

    inputs = normal(xp, 16, 1024, dtype="float16"), normal(xp, 1024, 16, dtype="float16", seed=1)
    assert_wrong(gpuperf.check(short, product, inputs), "less precise than fp16")


def test_any_order_of_ties_passes_but_no_mixture_of_orders(xp):
    def top(x):
        return xp.argsort(-x.astype("float64"), 1)[:, :6]

    def from_the_right(x):
        return x.shape[1] - 1 - top(x[:, ::-1])

    def first_equal(x):
        return (x[:, None] == xp.take_along_axis(x, top(x), 1)[..., None]).argmax(2)

    inputs = ((normal(xp, 12, 600) * 4).round() / 3,)
    assert gpuperf.check(from_the_right, top, inputs).flags == ("tie-breaks",)
    assert_wrong(gpuperf.check(first_equal, top, inputs), "repeated|wrong values")


def test_a_mask_with_every_tied_maximum_is_no_one_hot_answer(xp):
    def one_hot(x):
        return xp.arange(x.shape[1]) == x.argmax(1)[:, None]

    result = gpuperf.check(lambda x: x == x.max(1, keepdims=True), one_hot, (normal(xp, 30, 8),))
    assert_wrong(result, "x with ties.* no one nearby input .* another sum along axis 1")


def test_quantisers_may_differ_at_halves_only(xp):
    def levels(x):
        return xp.rint(x / (abs(x).max() / 100)).astype("int8")

    inputs = (normal(xp, 30000, dtype="float16").astype("float32"),)
    assert gpuperf.check(lambda x: xp.rint(x * (100 / abs(x).max())).astype("int8"), levels, inputs)
    floor = gpuperf.check(lambda x: xp.floor(x * 100 / abs(x).max()).astype("int8"), levels, inputs)
    assert_wrong(floor, "on drawn inputs")


def test_an_exact_zero_is_no_tie(xp):
    inputs = (normal(xp, 400).clip(min=0),)
    assert_wrong(gpuperf.check(lambda x: x >= 0, lambda x: x > 0, inputs), "on drawn inputs")


def test_whole_keys_can_tie_too():
    inputs = (np.random.default_rng(0).integers(0, 9, 200),)
    result = gpuperf.check(lambda x: 199 - x[::-1].argsort(), lambda x: x.argsort(), inputs)
    assert result.ok and result.flags == ("tie-breaks",)
    assert not gpuperf.check(lambda x: (x // 2).argsort(), lambda x: x.argsort(), inputs)


def test_boolean_arrays_are_exact(xp):
    inputs = (normal(xp, 99) > 0,)
    assert gpuperf.check(lambda x: x ^ True, lambda x: ~x, inputs).error == 0
    assert_wrong(gpuperf.check(lambda x: x.cumsum() - x, lambda x: x.cumsum(), inputs), "values")


def test_an_answer_that_ignores_the_inputs_is_flagged(xp):
    inputs = normal(xp, 9, 9), xp.zeros((9, 9), "float32")
    assert gpuperf.check(lambda x, w: w + 0, lambda x, w: x @ w, inputs).flags == (
        "constant-answer",
    )


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (lambda x: x * (np.random.random(x.shape) > 0.1), "two answers to the same inputs"),
        (lambda x: x[x > 100], "returned an empty array"),
        (lambda x: np.log(x), "gives NaN in"),
        (lambda x: None, "returned None; .* `mutates`"),
    ],
)
def test_a_reference_that_cannot_judge_is_refused(reference, message):
    with pytest.raises(gpuperf.UsageError, match=message):
        gpuperf.check(reference, reference, (normal(np, 200),))


def test_the_shape_of_the_answer_may_depend_on_the_values(xp):
    inputs = (normal(xp, 200),)
    assert gpuperf.check(lambda x: x[~(x <= 0)], lambda x: x[x > 0], inputs).ok
    assert_wrong(gpuperf.check(lambda x: x[x >= 0], lambda x: x[x > 0], inputs), "zeros.*shape")


def test_overwritten_inputs_are_checked_as_outputs(xp):
    def step(p, m, g):
        m += g
        p -= m / 8

    def pure(p, m, g):
        return p - (m + g) / 8, m + g

    def forgets(p, m, g):
        p -= (m + g) / 8

    def returns_but_forgets(p, m, g):
        return forgets(p, m, g) or (p, m + g)

    inputs = tuple(normal(xp, 70, seed=seed) for seed in range(3))
    for reference in (step, pure):
        assert gpuperf.check(step, reference, inputs, mutates=("p", 1)).ok
        for faulty in (forgets, returns_but_forgets, lambda *given: pure(*given)):
            assert not gpuperf.check(faulty, reference, inputs, mutates=("p", "m")).ok
    assert_wrong(gpuperf.check(step, pure, inputs, mutates="p"), "modified its input m")
    assert (inputs[0] == normal(xp, 70)).all()


def test_a_contender_may_write_to_out(xp):
    def whole(x, out):
        xp.multiply(x, 2, out=out)

    def all_but_one(x, *, out):
        out[1:] = 2 * x[1:]

    inputs = (normal(xp, 50),)
    assert gpuperf.check(whole, lambda x: x + x, inputs).ok
    assert_wrong(gpuperf.check(all_but_one, lambda x: x + x, inputs), r"unwritten.* at \[0\]")


def test_reads_and_writes_past_an_array_show(xp):
    def longer(x):
        return xp.lib.stride_tricks.as_strided(x, (len(x) + 1,), x.strides)

    def writes(x):
        longer(x)[-1] = 1
        return x.sum()

    inputs = (normal(xp, 50),)
    assert_wrong(gpuperf.check(lambda x: longer(x).sum(), lambda x: x.sum(), inputs), "NaN")
    assert_wrong(gpuperf.check(writes, lambda x: x.sum(), inputs), "wrote past the end of x")


def test_fp8_inputs_and_outputs(xp):
    library = native(xp)

    def scaled(x, factor=1.3):
        return library.cast(library.at_least_single(x) * factor, FP8.name)

    inputs = (library.asarray(normal(np, 3000, dtype=FP8)),)
    assert gpuperf.check(scaled, lambda x: scaled(x), inputs).ok
    assert not gpuperf.check(lambda x: scaled(x, 1.5), lambda x: scaled(x), inputs).ok


@pytest.mark.parametrize("axis", [0, 1])
def test_a_large_problem_is_judged_in_pieces_where_its_rows_are_separate(xp, monkeypatch, axis):
    monkeypatch.setattr(pieces, "ELEMENTS", 256)
    doubles = []

    def centred(x):
        doubles.extend([len(x)] * (x.dtype == "float64"))
        return x - x.mean(axis, keepdims=True)

    def one_wrong(x):
        y = centred(x)
        y[37, 5] += 0.01
        return y

    inputs = (normal(xp, 40, 32),)
    assert gpuperf.check(lambda x: x - x.sum(axis, keepdims=True) / x.shape[axis], centred, inputs)
    assert_wrong(gpuperf.check(one_wrong, centred, inputs), r"worst at \[37, 5\]")
    assert max(doubles) == [40, 8][axis]
