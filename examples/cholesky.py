"""An operation that a residual checks: gpuperf run examples/cholesky.py 1024 --dtype float64"""

import sys

from gpuperf import Operation


def inputs(xp, rng, point):
    x = rng.standard_normal((point.n, point.n))
    return {"a": (x @ x.T / point.n + xp.eye(point.n)).astype(point.dtype)}


def residual(xp, inputs, outputs):
    """Whatever is above the diagonal counts as an error too."""
    a, (factor,) = inputs["a"], outputs
    lower, norm = xp.tril(factor), xp.linalg.norm
    return norm(lower @ lower.T - a) / norm(a) + norm(factor - lower) / norm(lower)


def library(a):
    return _module_of(a).linalg.cholesky(a)


def by_halves(a):
    """A contender: --contender examples/cholesky.py:by_halves"""
    xp, half = _module_of(a), len(a) // 2
    if len(a) <= 256:
        return library(a)
    factor = xp.zeros_like(a)
    factor[:half, :half] = top = by_halves(a[:half, :half])
    factor[half:, :half] = side = xp.linalg.solve(top, a[:half, half:]).T
    factor[half:, half:] = by_halves(a[half:, half:] - side @ side.T)
    return factor


def _module_of(array):
    """NumPy or CuPy."""
    return sys.modules[type(array).__module__.partition(".")[0]]


cholesky = Operation(
    name="cholesky",
    size=("n",),
    axes={"dtype": ["float32", "float64"]},
    inputs=inputs,
    residual=residual,
    baseline=library,
    flops=lambda point: point.n**3 / 3,
)
