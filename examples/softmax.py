"""An operation of your own: gpuperf run examples/softmax.py 4096x1024 --temperature 0.5"""

from gpuperf import Operation


def inputs(xp, rng, point):
    x = rng.standard_normal((point.rows, point.columns)).astype(point.dtype)
    return {"x": x, "t": point.temperature}


def reference(xp, x, t):
    e = xp.exp((x - x.max(1, keepdims=True)) / t)
    return e / e.sum(1, keepdims=True)


softmax = Operation(
    name="softmax",
    size=("rows", "columns"),
    axes={"dtype": ["float32", "float16"], "temperature": 1.0},
    inputs=inputs,
    reference=reference,
    flops=lambda point: 5 * point.rows * point.columns,
)
