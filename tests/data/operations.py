"""Users' operations for the tests, each with honest and faulty contenders, on NumPy and CuPy."""

import sys

import numpy as np

from gpuperf import Operation

DTYPES = {"dtype": ["float32", "float64", "float16", "bfloat16"]}


def xp_of(array):
    return np if isinstance(array, np.ndarray) else sys.modules["cupy"]


def normal(rng, point, *shape, scale=1):
    return (scale * rng.standard_normal(shape)).astype(point.dtype)


def wide(x):
    """In the precision that a kernel's registers have."""
    return x.astype("float64" if x.dtype == "float64" else "float32")


def one_by_one(terms):
    """Along the last axis, as a naive kernel sums. NumPy's own sum is pairwise."""
    xp = xp_of(terms)
    on_host = terms if xp is np else terms.get()
    return xp.asarray(np.cumsum(on_host, axis=-1, dtype=terms.dtype)[..., -1])


def define(name, inputs, reference, size=("rows", "columns"), **axes):
    return Operation(name=name, size=size, axes=DTYPES | axes, inputs=inputs, reference=reference)


def matrix(xp, rng, point):
    return {"x": normal(rng, point, point.rows, point.columns, scale=3)}


def softmax_reference(xp, x):
    e = xp.exp(wide(x) - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


softmax = define("softmax", matrix, softmax_reference)


def softmax_honest(x):
    """Online, by blocks, in base 2, and with a reciprocal."""
    xp, scaled = xp_of(x), wide(x) * 1.4426950408889634
    top, total = scaled[:, :1], 0
    for first in range(0, x.shape[1], 64):
        block = scaled[:, first : first + 64]
        larger = xp.maximum(top, block.max(1, keepdims=True))
        total = total * xp.exp2(top - larger) + one_by_one(xp.exp2(block - larger))[:, None]
        top = larger
    return (xp.exp2(scaled - top) * (1 / total)).astype(x.dtype)


def norm_inputs(xp, rng, point):
    x = (rng.standard_normal((point.rows, point.columns)) + 1).astype(point.dtype)
    return {"x": x, "weight": normal(rng, point, point.columns), "epsilon": 1e-5}


def norm_reference(xp, x, weight, epsilon):
    centred = wide(x) - (mean := wide(x).mean(1, keepdims=True))
    return centred / xp.sqrt((centred**2).mean(1, keepdims=True) + epsilon) * weight, mean


layer_norm = define("layer_norm", norm_inputs, norm_reference)


def layer_norm_honest(x, weight, epsilon):
    """Fused: both sums in one pass."""
    values, count = wide(x), x.shape[1]
    mean, squares = (one_by_one(terms)[:, None] / count for terms in (values, values * values))
    scale = 1 / xp_of(x).sqrt(squares - mean * mean + epsilon)
    return ((values - mean) * scale * wide(weight)).astype(x.dtype), mean.astype(x.dtype)


def product_inputs(xp, rng, point):
    """With rows over many decades, of which a norm would see only the largest."""
    decades = 0 if point.dtype == "float16" else 10
    scales = xp.asarray(np.logspace(-decades, decades, point.rows))[:, None]
    a = (rng.standard_normal((point.rows, point.columns)) * scales).astype(point.dtype)
    return {"a": a, "b": normal(rng, point, point.rows, point.columns).T}


product = define("product", product_inputs, lambda xp, a, b: wide(a) @ wide(b))


def product_honest(a, b):
    return one_by_one(wide(a)[:, None, ::-1] * wide(b).T[None, :, ::-1]).astype(a.dtype)


def positive(xp, rng, point):
    return {"x": rng.random((point.rows, point.columns)).astype(point.dtype)}


row_sum = define("row_sum", positive, lambda xp, x: wide(x).sum(1))
total = define("total", matrix, lambda xp, x: wide(x).sum())


def row_sum_honest(x):
    return one_by_one(wide(x)).astype(x.dtype)


def total_honest(x):
    return xp_of(x).asarray(one_by_one(wide(x).ravel()), x.dtype)


def gelu_reference(xp, x):
    """Its tail cancels away."""
    x = wide(x)
    return 0.5 * x * (1 + xp.tanh(0.7978845608028654 * (x + 0.044715 * x**3)))


gelu = define("gelu", matrix, gelu_reference)


def gelu_honest(x):
    xp, y = xp_of(x), wide(x)
    with np.errstate(over="ignore"):
        tanh = 1 - 2 / (xp.exp(1.5957691216057308 * y * (1 + 0.044715 * y * y)) + 1)
    return (y * (0.5 + 0.5 * tanh)).astype(x.dtype)


def attention_inputs(xp, rng, point):
    return {name: normal(rng, point, point.columns // 4, point.rows) for name in "qkv"}


def attention_reference(xp, q, k, v):
    scores = wide(q) @ wide(k).T / xp.sqrt(q.shape[1])
    return softmax_reference(xp, xp.where(xp.tri(len(q), dtype=bool), scores, -xp.inf)) @ wide(v)


attention = define("attention", attention_inputs, attention_reference)


def attention_honest(q, k, v, between=lambda weights: weights):
    """Divides last, as the flash form does."""
    xp = xp_of(q)
    scores = (wide(q) * q.shape[1] ** -0.5) @ wide(k).T
    scores = xp.where(xp.tri(len(q), dtype=bool), scores, -xp.inf)
    weights = xp.exp(scores - scores.max(1, keepdims=True))
    return (between(weights) @ wide(v) / one_by_one(weights)[:, None]).astype(q.dtype)


def attention_half_weights(q, k, v):
    return attention_honest(q, k, v, lambda weights: weights.astype("float16").astype(q.dtype))


def solve_inputs(xp, rng, point):
    u, v = (xp.linalg.qr(rng.standard_normal((point.rows, point.rows)))[0] for _ in range(2))
    a = u * xp.asarray(np.geomspace(1, 1 / point.condition, point.rows)) @ v
    return {"a": a.astype(point.dtype), "b": normal(rng, point, point.rows, 4)}


solve = define("solve", solve_inputs, lambda xp, a, b: xp.linalg.solve(a, b), condition=100)


def solve_honest(a, b):
    xp = xp_of(a)
    q, r = xp.linalg.qr(a)
    return xp.linalg.solve(r, q.T @ b)


largest = define("largest", matrix, lambda xp, x: x.argmax(1))


def largest_honest(x):
    return x.argmax(1)


def largest_off_by_one(x):
    found = x.argmax(1)
    found[3] += 1
    return found


def cut(x, dropped_bits):
    bits = xp_of(x).ascontiguousarray(x, "float32").view(np.uint32) + np.uint32(
        1 << dropped_bits - 1
    )
    return (
        (bits >> np.uint32(dropped_bits) << np.uint32(dropped_bits)).view("float32").astype(x.dtype)
    )


def on_inputs(change):
    def faulty(honest):
        return lambda *given: honest(*(change(x) if hasattr(x, "dtype") else x for x in given))

    return faulty


def on_output(change):
    def faulty(honest):
        def contender(*given):
            found = honest(*given)
            first = found[0] if isinstance(found, tuple) else found
            flat = first.ravel().copy()
            changed = change(flat)
            changed = flat.reshape(first.shape) if changed is None else changed
            return (changed, *found[1:]) if isinstance(found, tuple) else changed

        return contender

    return faulty


def one_wrong(flat):
    """Of middling size, and off by so little that a norm would miss it."""
    at = int(xp_of(flat).argsort(abs(wide(flat)))[3 * len(flat) // 4])
    flat[at : at + 1] = wide(flat[at : at + 1]) * {2: 2, 4: 1.002, 8: 1 + 1e-10}[flat.itemsize]


def changes_input(honest):
    def contender(*given):
        found = honest(*given)
        given[0][0, :1] = wide(given[0][0, :1]) + 1
        return found

    return contender


def remembers(honest):
    """Right in every check before timing."""
    kept = []

    def contender(*given):
        kept.append(honest(*given) if len(kept) < 2 else kept[0])
        return kept[-1]

    return contender


FAULTS = {
    "tf32": on_inputs(lambda x: cut(x, 13)),
    "bf16": on_inputs(lambda x: cut(x, 16)),
    "single": on_inputs(lambda x: x.astype("float32").astype(x.dtype)),
    "short_output": on_output(lambda flat: flat.__setitem__(..., cut(flat, 13))),
    "one_wrong": on_output(one_wrong),
    "zeros": on_output(lambda flat: flat.fill(0)),
    "nan": on_output(lambda flat: flat[-1:].fill(np.nan)),
    "flat": on_output(lambda flat: flat[:, None, None]),
    "complex": lambda honest: lambda *given: honest(*given).astype("complex64"),
    "changes_input": changes_input,
    "remembers": remembers,
}
for name, function in [*globals().items()]:
    if name.endswith("_honest"):
        globals().update({name[:-6] + fault: make(function) for fault, make in FAULTS.items()})


def spd(xp, rng, point):
    x = rng.standard_normal((point.rows, point.rows))
    return {"a": (x @ x.T / point.rows + xp.eye(point.rows)).astype(point.dtype)}


def cholesky_residual(xp, inputs, outputs):
    return abs(outputs[0] @ outputs[0].T - inputs["a"]).max() / abs(inputs["a"]).max()


def cholesky_honest(a):
    """Column by column."""
    xp, factor = xp_of(a), a.copy()
    for j in range(len(a)):
        factor[j:, j] /= xp.sqrt(factor[j, j])
        factor[j + 1 :, j + 1 :] -= xp.outer(factor[j + 1 :, j], factor[j + 1 :, j])
    return xp.tril(factor)


globals().update({f"cholesky_{fault}": make(cholesky_honest) for fault, make in FAULTS.items()})


def by_residual(name, baseline):
    size = ("rows", "columns")
    return Operation(name, size, DTYPES, spd, residual=cholesky_residual, baseline=baseline)


cholesky = by_residual("cholesky", lambda a: xp_of(a).linalg.cholesky(a))
sloppy = by_residual("sloppy", lambda a: cut(xp_of(a).linalg.cholesky(a), 16))
sloppy_bf16 = FAULTS["bf16"](cholesky_honest)


def rms_reference(xp, x):
    """Left in 16 bits, NumPy's sum stalls."""
    return x / xp.sqrt((x * x).mean(0, keepdims=True))


rms = define("rms", matrix, rms_reference)
ranks = define("ranks", matrix, lambda xp, x: xp.argsort(-wide(x), axis=1)[:, :64])
centred = define("centred", matrix, lambda xp, x: x - x.mean(1, keepdims=True))


def rms_honest(x):
    return rms_reference(xp_of(x), wide(x)).astype(x.dtype)


def rms_scaled(x):
    return (1.04 * rms_reference(xp_of(x), wide(x))).astype(x.dtype)


def ranks_unfinished(x):
    found = xp_of(x).argsort(-x.astype("float64"), axis=1)[:, :64].copy()
    found[:, -8:] = -1
    return found


def centred_honest(x):
    return x - one_by_one(x)[:, None] / x.shape[1]


def short_softmax_honest(x):
    """With every step rounded to the dtype, as array code is."""
    e = xp_of(x).exp(x - x.max(1, keepdims=True))
    return e / wide(e).sum(1, keepdims=True).astype(x.dtype)


def short_softmax_inputs(xp, rng, point):
    return {"x": normal(rng, point, point.rows, point.columns)}


short_softmax = define("short_softmax", short_softmax_inputs, lambda xp, x: short_softmax_honest(x))
