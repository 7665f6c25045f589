"""Name the fault behind a GEMM output that has failed its comparison."""

from collections.abc import Sequence

import numpy as np

from gpuperf.core.contender import Contender
from gpuperf.core.device import Array
from gpuperf.core.precision import ARITHMETICS, DTYPES
from gpuperf.core.values import apart
from gpuperf.operations.gemm.cases import DENSE, EXACT, SCALARS, SPARSE, UNEVEN, GemmCase
from gpuperf.operations.gemm.check import Comparison, allowed_error
from gpuperf.operations.gemm.inputs import LARGE_TERM

_HEAD_ELEMENTS = 4096
_BETTER_THAN_FP32 = 2.0**-32
_PLAIN = "If it only computes C = A*B, declare it with `plain: true`"
_RANGE = ". FP16 holds scaled input only if each row of A and column of B gets its own scale"


def head(case: GemmCase, array: Array) -> Array:
    """The first elements on the host: enough to recognise an answer by."""
    first = array[0, : max(1, _HEAD_ELEMENTS // array.shape[2]), :_HEAD_ELEMENTS]
    return case.device.to_host(first).ravel()


def diagnose(
    case: GemmCase,
    output: Array,
    found: Comparison,
    contender: Contender | None,
    earlier: Sequence[Array],
) -> str:
    """`output` began as `case.c`; `earlier` has the heads of answers it got right before."""
    # Masks go to the host, since CuPy takes seconds to compile each of any, mean and argmax.
    xp, to_host = case.device.xp, case.device.to_host
    arithmetic = (contender and contender.arithmetic) or case.point.arithmetic
    not_finite = ~to_host(xp.isfinite(output))
    if not_finite.any():
        kind = "NaN" if to_host(xp.isnan(output)).any() else "Inf"
        in_half = ARITHMETICS[arithmetic].format == "fp16"
        hint = _RANGE if in_half and case.scaling is not None else ""
        return f"{kind} in {_region(not_finite)}{hint}"

    bad, unchanged = to_host(found.excess > found.limit), to_host(output == case.c)
    remembered = (
        ". It was right on earlier inputs: is something remembered from an earlier call?"
        if earlier and case.name not in (SCALARS, DENSE, UNEVEN)
        else ""
    )
    if not (bad & ~unchanged).any():
        hint = remembered or ". The result must be written into C, not returned"
        return f"it left unwritten {_region(bad)}{hint if unchanged.all() else ''}"

    if head(case, bad).mean() > 0.5:
        got, right = head(case, output), head(case, case.expected[0])
        if any(_resembles(got, answer, right) for answer in earlier):
            return "it returned an answer remembered from an earlier call, with other inputs"
        if ignored := _ignored_scalars(case, output):
            advice = "" if contender and contender.plain else f". {_PLAIN}"
            return f"{ignored} (checked with alpha={case.alpha:g}, beta={case.beta:g}){advice}"

    share, worst = float(bad.mean()), float(found.excess.max())
    # A lost term is off by more, since the first and the last are large ones.
    if (
        case.name == EXACT
        and share > 0.01
        and xp.abs(output - case.expected[0]).max() < LARGE_TERM - 64
    ):
        promotion = "; FP8's must move there every 128 terms" if arithmetic == "fp8" else ""
        return (
            "its sums are less precise than FP32: a product of small integers is inexact in "
            f"{_region(bad)}, as from partial sums in FP16 or BF16. "
            f"Keep them in FP32{promotion}"
        )
    if case.point.arithmetic == "fp64" and worst < _BETTER_THAN_FP32 and is_slight(case, found):
        return too_few_bits(f"up to {worst / DTYPES[case.point.dtype].rounding:,.0f}")
    if case.name == SPARSE and is_slight(case, found):
        suspects = "FP32" if worst < 2.0**-21 else "TF32, FP16 or BF16"
        return (
            f"it is less precise than {arithmetic}: relative error {found.error:.1e}, as from "
            f"{suspects} arithmetic. If that is meant, declare it with `arithmetic:`"
        )
    where = np.unravel_index(int(to_host(found.excess == worst).argmax()), output.shape)
    value, right_value = apart(output[where].item(), case.expected[0][where].item())
    allowed = allowed_error(case, arithmetic, found.limit, where)
    return (
        f"wrong values in {_region(bad)}: the worst is {value} and should be {right_value}, "
        f"within {allowed:.1e}{remembered * (share > 0.5)}"
    )


def too_few_bits(roundings: str) -> str:
    return (
        f"it is less precise than FP64: its error in roundings of |A||B| is {roundings}, as from "
        "an emulation with too few moduli or slices, or from a method such as Strassen's"
    )


def is_slight(case: GemmCase, found: Comparison) -> bool:
    """Whether most elements are a little off, if only by a share of the limit."""
    if DTYPES[case.point.dtype].is_narrow:
        # The output's rounding hides most of them, and a long sum in 16 bits is off by much.
        return found.error < (2.0**-5 if case.name == SPARSE else 1.0)
    widespread = case.device.to_host(found.excess > found.limit / 32).mean() > 0.5
    return widespread and float(found.excess.max()) < 2.0**-6 and found.error < 2.0**-7


def _resembles(got: Array, earlier: Array, right: Array) -> bool:
    """Long same-sign sums all resemble each other, so the right answer sets the scale too."""
    near = 0.02 * min(np.linalg.norm(earlier), np.linalg.norm(right - earlier))
    return bool(np.linalg.norm(got - earlier) <= near)


def _ignored_scalars(case: GemmCase, output: Array) -> str | None:
    if not case.alpha:
        return None
    got, answer, old = (head(case, case.unscaled(x)) for x in (output, case.expected[0], case.c))
    product = (answer - case.beta * old) / case.alpha
    distance, alpha, beta = min(
        (float(np.linalg.norm(got - (alpha * product + beta * old))), alpha, beta)
        for alpha in (case.alpha, 1.0)
        for beta in (case.beta, 0.0, 1.0)
    )
    if distance >= 0.25 * np.linalg.norm(got - answer):
        return None
    faults = {"alpha": alpha != case.alpha, "beta": beta != case.beta}
    names = " and ".join(name for name, ignored in faults.items() if ignored)
    return f"it ignores {names}" + (" and adds to C" if beta == 1 != case.beta else "")


def _region(mask: Array) -> str:
    """Such as "79 of 2765 elements of C (row 34, the last)"."""
    places = []
    for name, axis in (("batch member", 0), ("row", 2), ("column", 1)):
        others = tuple(other for other in range(3) if other != axis)
        hit, last = np.flatnonzero(mask.any(axis=others)), mask.shape[axis] - 1
        if len(hit) == 1 and last:
            places.append(f"{name} {hit[0]}" + (", the last" if hit[0] == last else ""))
        elif hit[-1] - hit[0] < last:
            places.append(f"within {name}s {hit[0]} to {hit[-1]}")
    where = f" ({'; '.join(places)})" if places else ""
    return f"{int(mask.sum())} of {mask.size} elements of C{where}"
