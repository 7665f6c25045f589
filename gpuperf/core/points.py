"""A point is an operation with every axis fixed; a mode is how it is timed."""

from dataclasses import dataclass, fields

ITEM_BYTES = {"float32": 4, "float64": 8, "complex64": 8, "complex128": 16}
LAUNCHES = ("queued", "graph", "eager")
CACHES = ("cold", "hot")
# Every kind of input, as a report describes it. Each operation says which of them it takes.
INPUTS = {
    "normal": "standard normal",
    "uniform": "uniform in [0, 1)",
    "scaled": "standard normal with each row of op(A) and each column of op(B) scaled by a power "
    "of two between about 1e-15 and 1e15, which is undone before the error is measured",
    "conditioned": "products of two random unitary factors and singular values that fall "
    "geometrically, to the stated condition number",
    "helmholtz": "blocks exp(id)/d, or their real parts, of the distances d between two disjoint "
    "sets of random points on the unit sphere",
}


def own_arithmetic(dtype: str) -> str:
    return "fp32" if dtype in ("float32", "complex64") else "fp64"


@dataclass(frozen=True)
class Point:
    operation: str
    dtype: str
    m: int
    n: int
    k: int | None = None
    batch: int | None = None
    trans: str | None = None
    alpha: float | None = None
    beta: float | None = None
    input: str = "normal"
    condition: float | None = None

    @property
    def shape(self) -> str:
        return "x".join(str(side) for side in (self.m, self.n, self.k) if side)

    @property
    def item_bytes(self) -> int:
        return ITEM_BYTES[self.dtype]

    @property
    def is_complex(self) -> bool:
        return self.dtype.startswith("complex")

    @property
    def arithmetic(self) -> str:
        """The precision of the dtype itself."""
        return own_arithmetic(self.dtype)

    @property
    def label(self) -> str:
        """The operation, dtype and shape, and each other axis that is not at its usual value."""
        usual = {"batch": None, "trans": "NN", "alpha": 1, "beta": 0, "input": "normal"}
        others = [
            f"{axis}={getattr(self, axis)}"
            for axis, value in usual.items()
            if getattr(self, axis) not in (None, value)
        ]
        if self.condition is not None:
            # History tells rows apart by their labels, so no digit may be lost.
            short = f"{self.condition:g}"
            exact = short if float(short) == self.condition else self.condition
            others.append(f"condition={exact}")
        return " ".join([self.operation, self.dtype, self.shape, *others])


POINT_COLUMNS = [field.name for field in fields(Point)]


@dataclass(frozen=True)
class Mode:
    launch: str
    cache: str
