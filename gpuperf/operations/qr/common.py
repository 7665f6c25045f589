"""What the definitions of the two QR operations share: axes, counts and contenders."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from gpuperf.backends.buffers import MOST_GUARD_BYTES
from gpuperf.core import sources, values
from gpuperf.core.axes import Axis
from gpuperf.core.contender import Call, Contender, vendor_contender
from gpuperf.core.operation import Interface, Values
from gpuperf.core.points import Point
from gpuperf.linalg.cholesky.launches import FOLDER as CHOLESKY_FOLDER
from gpuperf.linalg.cholesky.launches import MOST_COLUMNS
from gpuperf.linalg.householder.launches import FOLDER as HOUSEHOLDER_FOLDER
from gpuperf.operations.qr.inputs import KINDS, MOST_CONDITION, require_attainable

Prepare = Callable[[Any, Any], Call]
HOUSEHOLDER_FILES = sources.with_headers(HOUSEHOLDER_FOLDER.glob("*.cu"))
# With the panels that are not tall, and the updates.
CHOLESKY_FILES = (*sources.with_headers(CHOLESKY_FOLDER.glob("*.cu")), *HOUSEHOLDER_FILES)


def _condition(value: object) -> float:
    if not 1 <= (parsed := values.number(value)) <= MOST_CONDITION:
        raise ValueError(f"found {value}; use a condition number from 1 to {MOST_CONDITION:g}")
    return parsed


def _combine(given: Values, sizes: Sequence[tuple[int, ...]]) -> Iterator[Values]:
    """A condition implies its kind of input, and multiplies no other kind."""
    conditions = given.get("condition", ())
    kinds = given.get("input") or (("conditioned",) if conditions else ("normal",))
    if "conditioned" in kinds and not conditions:
        raise ValueError("input: conditioned needs a `condition`, such as 1e8")
    if conditions and "conditioned" not in kinds:
        raise ValueError(
            f"condition: it is for `input: conditioned`, not {', '.join(kinds)}; "
            "add that input, or remove the key"
        )
    for dtype, size in itertools.product(given["dtype"], sizes) if conditions else ():
        require_attainable(max(conditions), dtype, size)
    for dtype, kind in itertools.product(given["dtype"], kinds):
        chosen = conditions if kind == "conditioned" else (None,)
        yield {**given, "dtype": (dtype,), "input": (kind,), "condition": chosen}


SHARED: dict[str, Any] = {
    "size": ("m", "n"),
    "axes": {
        "dtype": ["complex128", "float32", "float64", "complex64"],
        "batch": Axis(None, values.count, help="Members of a batch"),
        "input": [*KINDS],
        "condition": Axis(
            None, _condition, help="Of `conditioned` input, which it implies: 1 to 1e15"
        ),
    },
    "baselines": {"cuda": "cusolver", "cpu": "host_lapack"},
    "batch_baselines": {"cuda": "cublas_batched"},
    "interface": Interface(forms=("python",)),
    "combine": _combine,
}


def contenders(
    vendors: Prepare, ours: Prepare, on_host: Prepare, share: float = 1.0
) -> tuple[Contender, ...]:
    """The vendor's call and CholeskyQR, on a GPU and on the host.

    `share` is the least of the standard flop count that CholeskyQR executes."""
    return (
        Contender("cusolver", vendors, origin="vendor", batched=False),
        Contender("host_lapack", vendors, origin="vendor", device="cpu"),
        Contender("cholesky_qr", ours, sources=CHOLESKY_FILES, executed_share=share),
        Contender("host_cholesky_qr", on_host, device="cpu", batched=False),
    )


def batch_contenders(operation: str, ours: Prepare) -> tuple[Contender, ...]:
    """The vendor's two routes, and our Householder QR, which takes one matrix too."""
    route = partial(vendor_contender, module=f"{__package__}.vendor_batches", batched=True)
    return (
        route("cublas_batched", function=f"{operation}_batched"),
        route("cusolver_loop", function=f"{operation}_loop", streamed=True),
        Contender("householder_qr", ours, sources=HOUSEHOLDER_FILES),
    )


def members(point: Point) -> int:
    return int(point.get("batch", 1))


def householder_flops(point: Point, long: int, short: int) -> float:
    """LAPACK's count, to factor as well as to form Q. A complex multiply-add is four real ones."""
    real = 2 * long * short**2 - 2 * short**3 / 3
    return members(point) * (4 if point.is_complex else 1) * real


def footprint_bytes(point: Point, copies: int) -> float:
    """`copies` of the matrix, and FP64 ones to make the input and then to check its factors."""
    wide_bytes = 16 if point.is_complex else 8
    square = min(point.m, point.n) ** 2
    copies += 3 * (point.n > MOST_COLUMNS)  # CholeskyQR's workspace, where it takes several panels
    held = (
        point.m * point.n * (copies * point.item_bytes + 4 * wide_bytes) + 3 * square * wide_bytes
    )
    return float(members(point) * held + 4 * MOST_GUARD_BYTES)
