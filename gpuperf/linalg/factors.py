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
    (*stack, m, n), side, by_cholesky = a.shape, min(a.shape[-2:]), method == CHOLESKY

    def factored(bind: Any, first: Array, *others: Array) -> bool:
        flat = first.reshape(prod(stack), m, n) if first.ndim > 3 else first
        (call := bind(*map(library.shared, (flat, *others))))()
        return not by_cholesky or call.is_like_lapack

    def reflected() -> tuple[Array, Array]:
        return library.empty(a, a.shape), library.empty(a, (*stack, side, 1))[..., 0]

    if form == "reduced":
        q, r = library.empty(a, (*stack, m, side)), library.empty(a, (*stack, side, n))
        bind = partial(ExplicitQr, signs=True) if by_cholesky else ExplicitHouseholder
        with library.on_card(a):
            given = library.converted(a, a.dtype) if by_cholesky else a
            return QRResult(q, r) if factored(bind, given, q, r) else None

    raw, r = (reflected(), None) if form == "raw" else (None, library.empty(a, (*stack, side, n)))
    with library.on_card(a):
        work, tau = raw or reflected()
        library.assign(work, a)
        if not factored(ReflectorQr if by_cholesky else ReflectorHouseholder, work, tau):
            return None
        if raw:
            return work.swapaxes(-2, -1), tau
        library.assign(r, library.xp.triu(work[..., :side, :]))
    return r
