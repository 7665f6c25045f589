"""`qr`: by the array's own library, or by the method of ours that gains on its shape."""

from functools import cache
from math import prod
from typing import Any, NamedTuple

from gpuperf.core.device import Array
from gpuperf.linalg import earning, gains
from gpuperf.linalg.cholesky import paths
from gpuperf.linalg.cholesky.passes import run_passes
from gpuperf.linalg.gains import CHOLESKY, HOUSEHOLDER, Gain
from gpuperf.linalg.libraries import Library


class QRResult(NamedTuple):
    Q: Array
    R: Array


def factors(library: Library, a: Array, mode: str) -> Any:
    if not ((form := form_of(a, mode)) and (dtype := _kernel_dtype(library, a))):
        return by_library(library, a, mode)
    gain = _gain(library, a, dtype, form)
    if (gain or not library.CAN_BE_CAPTURED) and library.is_capturing(a):
        # CholeskyQR waits for the host.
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
    """None if CholeskyQR leaves this matrix to Householder."""
    if method == CHOLESKY:
        return _by_cholesky(library, a, form)
    (*stack, m, n), side = a.shape, min(a.shape[-2:])
    members, bind = (prod(stack),) if stack else (), _householder().bind
    r = library.empty(a, (*stack, side, n))
    if form == "reduced":
        q = library.empty(a, (*stack, m, side))
        with library.on_card(a):
            given = library.shared(a.reshape(*members, m, n) if a.ndim > 3 else a)
            bind(given, library.shared(q), library.shared(r))()
        return QRResult(q, r)

    def reflected() -> tuple[Array, Array]:
        return library.empty(a, a.shape), library.empty(a, (*stack, side, 1))[..., 0]

    results = reflected() if form == "raw" else None
    with library.on_card(a):
        work, tau = results or reflected()
        library.assign(work, a)
        flat = work.reshape(*members, m, n) if a.ndim > 3 else work  # a view
        bind(library.shared(flat), library.shared(tau))()
        if form == "raw":
            return work.swapaxes(-2, -1), tau
        library.assign(r, library.xp.triu(work[..., :side, :]))
    return r


def _by_cholesky(library: Library, a: Array, form: str) -> Any:
    """Of one matrix that is not wide. In double, since a Gram matrix squares the condition."""
    (*stack, m, n), xp = a.shape, library.xp
    x = library.converted(a, xp.promote_types(a.dtype, xp.float64))
    q, r = library.empty(x, x.shape) if x is a else x, library.empty(x, (*stack, n, n))
    with library.on_card(a):
        target = library.shared(q.reshape(m, n) if stack else q)
        source = target if x is q else library.shared(x.reshape(m, n) if stack else x)
        card = _cholesky()
        steps = card.CardSteps(source, target, library.shared(r), None, signs=True)
        if run_passes(steps).path == paths.HOUSEHOLDER or not steps.sign():
            return None
    r = library.converted(r, a.dtype)
    return r if form == "r" else QRResult(library.converted(q, a.dtype), r)


@cache
def _cholesky() -> Any:
    from gpuperf.linalg.cholesky import card

    return card


@cache
def _householder() -> Any:
    from gpuperf.linalg.householder import card

    return card
