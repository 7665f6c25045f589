"""A contender is one way to solve an operation."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from gpuperf.core.points import Point
from gpuperf.core.sources import PACKAGE

Call = Callable[[], object]


@dataclass(frozen=True)
class Contender:
    name: str
    # Takes the device and the operation's operands, does all set-up, returns what is timed.
    prepare: Callable[[Any, Any], Call]
    origin: str = "gpuperf"
    form: str | None = None  # of a user's code: python, cuda or library
    device: str | None = "cuda"  # None: any
    arithmetic: str | None = None  # None: the dtype's own
    dtypes: tuple[str, ...] | None = None  # None: all of its operation's
    batched: bool | None = None  # True: for points with a `batch` only; False: for the others
    step: int | None = None  # its place in a ladder
    family: str | None = None  # the name that its compile-time variants share
    opt_in: bool = False  # runs only when named
    slow: bool = False  # unless named, stops at the sweep's slow_max_size
    least_side: int = 0  # unless named, has no row at a point with a smaller side
    streamed: bool = False  # one row for each stream count
    from_python: bool = False  # a library's call that allocates its answer; always timed `eager`
    trans: tuple[str, ...] = ()  # those that it takes; none: as its operation decides
    pointer_arrays: bool = False
    plain: bool = False  # computes C = A * B only
    layout: tuple[str, ...] = ("column",) * 3  # of A, B and C
    executed_share: float = 1.0  # of the standard flop count
    sources: tuple[Path, ...] = ()  # beyond what its operation's module imports

    def suits(self, point: Point) -> bool:
        """If not, it has no row there unless it is named."""
        has_batch = point.get("batch") is not None
        return point.dtype in (self.dtypes or [point.dtype]) and self.batched in (None, has_batch)

    @property
    def watched(self) -> bool:
        """Whether it is a user's code, of which every timed call gets new values and a check."""
        return self.origin == "user" or self.form is not None

    @property
    def has_host_code(self) -> bool:
        """Of a user's own, beyond that of its operation."""
        return self.origin == "user" and self.form != "cuda"


@dataclass(frozen=True)
class Pointer:
    address: int
    dtype: str | None = None  # of the elements, unless they are addresses themselves
    # Both from the side that is contiguous outwards, and in elements.
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()


@dataclass(frozen=True)
class Built:
    """What the compiler made of a contender."""

    compiler: str
    resources: Mapping[str, float] = field(default_factory=dict)  # by column
    occupancy_limit: str | None = None
    is_slow: bool = False  # It would be faster by nvcc or a newer NVRTC.
    warnings: str = ""


class Operands(Protocol):
    """What `prepare` gets, as far as a user's code needs it."""

    @property
    def point(self) -> Point: ...

    def apply(self, function: Callable[..., object]) -> partial[object]:
        """The call of a Python contender."""

    def named(self) -> Mapping[str, Any]:
        """What compiled code can take: each a Pointer or a number."""


@dataclass(frozen=True)
class Deferred:
    """A function of this package that planning can name without importing its libraries."""

    module: str
    name: str

    def __call__(self, *arguments: Any) -> Any:
        return getattr(import_module(self.module), self.name)(*arguments)

    @property
    def file(self) -> Path:
        return PACKAGE.parent.joinpath(*self.module.split(".")).with_suffix(".py")


def vendor_contender(name: str, module: str, function: str, **traits: Any) -> Contender:
    prepare = Deferred(module, function)
    return Contender(name, prepare, origin="vendor", sources=(prepare.file,), **traits)


CUPY, LINALG = "cupy", "linalg"


def calls_from_python(
    module: str, files: Iterable[Path], **traits: Any
) -> tuple[Contender, Contender]:
    """The module's `by_cupy` and `by_linalg`. `files` are what the latter does not import."""
    traits |= dict.fromkeys(("opt_in", "from_python"), True)
    ours = Deferred(module, "by_linalg")
    return (
        vendor_contender(CUPY, module, "by_cupy", **traits),
        Contender(LINALG, ours, sources=(ours.file, *files), **traits),
    )
