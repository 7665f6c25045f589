"""`qr`: by the array's own library, or by the method of ours that gains on its shape."""

from functools import partial
from math import prod
from typing import Any, NamedTuple

from gpuperf.core.device import Array
from gpuperf.linalg import earning, gains
from gpuperf.linalg.cholesky.factorisations import ExplicitQr, ReflectorQr
from gpuperf.linalg.gains import CHOLESKY, HOUSEHOLDER, Gain
from gpuperf.linalg.householder.factorisations import ExplicitHouseholder, ReflectorHouseholder
from gpuperf.linalg.libraries import Library


class QRResult(NamedTuple):
    Q: Array
    R: Array


def factors(library: Library, a: Array, mode: str) -> Any:
    if not ((form := form_of(a, mode)) and (dtype := _kernel_dtype(library, a))):
        return by_library(library, a, mode)
    gain = _gain(library, a, dtype, form)
    if (gain or not library.CAN_BE_CAPTURED) and library.is_capturing(a):
        # The host waits to learn whether CholeskyQR could tell the signs.
        is_ours = not library.CAN_BE_CAPTURED or (gain and gain.method == HOUSEHOLDER)
        gain = Gain(HOUSEHOLDER, 0) if is_ours else None
    if gain:
        key, method = ("qr", form, a.shape, dtype, library.place(a)), gain.method
        found = earning.attempt(key, gain.price, lambda: by_kernels(library, a, form, method))
        if found is not None:
            return found
    return by_library(library, a, mode)


def form_of(a: Array, mode: str) -> str | None:
    """The mode of our kernels that gives this one's results."""
    if mode == "complete" and a.ndim > 1 and a.shape[-2] <= a.shape[-1]:
        return "reduced"
    return mode if mode in ("reduced", "r", "raw") else None


def gain_of(library: Library, a: Array, mode: str) -> Gain | None:
    form, dtype = form_of(a, mode), _kernel_dtype(library, a)
    return _gain(library, a, dtype, form) if form and dtype else None


def _gain(library: Library, a: Array, dtype: str, form: str) -> Gain | None:
    *stack, m, n = a.shape
    gain = gains.of_qr(dtype, prod(stack), m, n, form)
    is_ours = gain and gains.is_measured(library.card(a))
    return gain if is_ours and not library.is_particular(a, is_product=False) else None


def _kernel_dtype(library: Library, a: Array) -> str | None:
    dtype: str | None = library.kernel_dtype(a)
    return dtype if dtype and a.ndim > 1 and 0 not in a.shape else None


def by_library(library: Library, a: Array, mode: str) -> Any:
    found = library.qr(a, mode)
    # PyTorch's matrices are column-major as they are.
    if mode not in ("reduced", "complete") or library.xp.__name__ == "torch":
        return found
    return QRResult(*[library.converted(x, x.dtype) for x in found])


def by_kernels(library: Library, a: Array, form: str, method: str) -> Any:
    """None if CholeskyQR cannot tell LAPACK's signs."""
    (*stack, m, n), side = a.shape, min(a.shape[-2:])
    members = (prod(stack),) if stack else ()

    def has_factored(bind: Any, first: Array, *others: Array) -> bool:
        flat = first.reshape(*members, m, n) if first.ndim > 3 else first
        (call := bind(*map(library.shared, (flat, *others))))()
        return method != CHOLESKY or call.is_like_lapack

    if form == "reduced":
        q, r = library.empty(a, (*stack, m, side)), library.empty(a, (*stack, side, n))
        with library.on_card(a):
            if method != CHOLESKY:
                has_factored(ExplicitHouseholder, a, q, r)
            elif not has_factored(
                partial(ExplicitQr, signs=True), library.converted(a, a.dtype), q, r
            ):
                return None
        return QRResult(q, r)

    def reflected() -> tuple[Array, Array]:
        return library.empty(a, a.shape), library.empty(a, (*stack, side, 1))[..., 0]

    results = reflected() if form == "raw" else (library.empty(a, (*stack, side, n)),)
    with library.on_card(a):
        work, tau = results if form == "raw" else reflected()
        library.assign(work, a)
        if not has_factored(ReflectorQr if method == CHOLESKY else ReflectorHouseholder, work, tau):
            return None
        if form == "raw":
            return work.swapaxes(-2, -1), tau
        library.assign(results[0], library.xp.triu(work[..., :side, :]))
    return results[0]
