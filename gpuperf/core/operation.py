"""An operation: a user's, as docs/own-operations.md describes it, and a built-in one alike."""

import keyword
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from gpuperf.core import columns, values
from gpuperf.core.axes import declared
from gpuperf.core.contender import Contender
from gpuperf.core.points import Point
from gpuperf.core.solver import Problem

Values = Mapping[str, tuple[Any, ...]]  # by axis
_FUNCTIONS = ("inputs", "reference", "flops", "baseline", "residual", "traffic_bytes", "init")
# Keys of a sweep entry, options of `gpuperf run`, and what a point or a kernel has anyway.
_KEYWORDS = """
    title sizes contenders slow_max_size sustained_s contender config format help timeout_s watch
    dump profile sanitize only_on
    axes get label unusual is_complex item_bytes of_row to_row out
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Interface:
    """How users can bring a contender."""

    forms: tuple[str, ...] = ()  # of python, cuda and library
    keys: tuple[str, ...] = ()  # of a declaration, that not every operation understands
    arguments: tuple[str, ...] = ()  # of a kernel that lists none
    library_arguments: tuple[str, ...] = ()  # before the stream
    scalars: tuple[str, ...] = ()  # the operands that are no pointers
    integers: tuple[str, ...] = ()  # that an expression may name
    # What else `arguments` may name. None: it takes the inputs to tell.
    operands: tuple[str, ...] | None = None
    pointer_arrays: tuple[str, ...] = ()  # those that hold the addresses of a batch's members


@dataclass(frozen=True)
class Operation:
    """A problem to check and time. Give `inputs`, and `reference` or `residual` with `baseline`."""

    name: str
    size: Sequence[str]  # the names of the numbers in 4096x1024
    # Each a default, a list of choices with the default first, or an Axis, which all become.
    axes: Mapping[str, Any] = field(default_factory=dict)
    inputs: Callable[..., Mapping[str, Any]] | None = None
    reference: Callable[..., Any] | None = None
    flops: Callable[[Point], float] | None = None
    baseline: Callable[..., Any] | None = None
    residual: Callable[..., Any] | None = None
    traffic_bytes: Callable[[Point], float] | None = None  # each input and output moved once

    _: KW_ONLY
    arrays: str = "native"  # or "torch"
    mutates: Sequence[str] = ()  # the inputs that are overwritten by contract
    stress: bool = True  # whether it is also checked on inputs derived from the drawn ones
    init: Callable[[Point], Sequence[Any]] | None = None  # the arguments of a module's class

    # The rest is internal. The registry derives it from the above, unless there is a `problem`.
    problem: Callable[[Any, Point, int], Problem] | None = None  # from the device and a seed
    summary: str = ""
    contenders: tuple[Contender, ...] = ()
    baselines: Mapping[str, str] = field(default_factory=dict)  # by kind of device
    batch_baselines: Mapping[str, str] = field(default_factory=dict)  # where a batch has another
    further_baselines: tuple[str, ...] = ()  # that always run too
    # Where the axes decide the size, which a sweep entry then does not give.
    own_size: Callable[[Mapping[str, Any]], tuple[int, ...]] | None = None
    dtype_at: Callable[[Point], str] | None = None  # where it takes the inputs to tell
    interface: Interface = Interface()
    launches: tuple[str, ...] = ("queued",)  # the default
    eager_only: bool = False
    needs_ceilings: bool = True  # A run measures them if any of its operations does.
    footprint_bytes: Callable[[Point], float] | None = None  # on the device, check included
    host_bytes: Callable[[Point], float] | None = None  # beside a GPU, if it needs any
    # Where axes depend on each other: from the values given and the sizes, the parts of a sweep
    # in each of which every combination is a point. Raises ValueError.
    combine: Callable[[Values, Sequence[tuple[int, ...]]], Iterable[Values]] | None = None
    # Why a contender does not take a point, if it does not.
    refusal: Callable[[Contender, Point], str | None] | None = None
    # Set-up that is quicker for all of a job's contenders at once than for each in turn.
    warm_up: Callable[[Any, Point, Sequence[Contender]], None] | None = None
    sources: tuple[Path, ...] = ()
    # A user's functions cannot be pickled, so another process calls this to read their file.
    reload: Callable[[], "Operation"] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(
            r"[A-Za-z\d][\w-]{0,119}", self.name, re.ASCII
        ):
            raise ValueError(
                f"name: found {self.name!r}; use up to 120 letters and digits, then also _ and -"
            )
        if not isinstance(self.axes, Mapping):
            raise ValueError(
                f"axes: found {self.axes!r}; give a dict, such as {{'dtype': ['float32']}}"
            )
        if not (size := tuple(values.as_list(self.size))):
            raise ValueError("size: name at least one, such as ('rows', 'columns')")
        _require_free_names(size, [*self.axes])
        dtype_first = sorted(self.axes.items(), key=lambda item: item[0] != "dtype")
        axes = {name: declared(name, x, columns.COMMON.get(name)) for name, x in dtype_first}
        object.__setattr__(self, "size", size)
        object.__setattr__(self, "axes", axes)
        object.__setattr__(self, "arrays", values.pick("arrays", self.arrays, ("native", "torch")))
        object.__setattr__(self, "mutates", tuple(map(values.text, values.as_list(self.mutates))))
        if not isinstance(self.stress, bool):
            raise ValueError(f"stress: found {self.stress!r}; give True or False")
        if self.problem is None:
            self._require_functions()

    def _require_functions(self) -> None:
        for name in _FUNCTIONS:
            if not ((given := getattr(self, name)) is None or callable(given)):
                raise ValueError(f"{name}: found {given!r}; give a function")
        if self.inputs is None:
            raise ValueError("`inputs` is missing: a function (xp, rng, point) that returns a dict")
        if (self.reference is None) == (self.residual is None):
            raise ValueError("give either `reference`, or `residual` with `baseline`")
        if self.residual and not self.baseline:
            raise ValueError("`residual` needs a `baseline`, a function like a contender's")

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (self.reload, ()) if self.reload else super().__reduce_ex__(protocol)

    @property
    def origin(self) -> str:
        return "user" if self.reload else "gpuperf"

    @property
    def is_folder(self) -> bool:
        """Of problems, which have nothing in common but their form."""
        return bool(self.own_size) and "problem" in self.axes

    @property
    def columns(self) -> list[str]:
        return [*self.size, *self.axes]

    @property
    def is_streamed(self) -> bool:
        return any(contender.streamed for contender in self.contenders)

    @property
    def baseline_names(self) -> set[str]:
        return {*self.baselines.values(), *self.batch_baselines.values(), *self.further_baselines}

    def baseline_at(self, point: Point, kind: str) -> str | None:
        special = self.batch_baselines if point.get("batch") else {}
        return special.get(kind, self.baselines.get(kind))

    def point(self, size: Sequence[int], **axes: Any) -> Point:
        """One number fills every size, and an axis that is not given has its default."""
        chosen = {name: axes.get(name, axis.default) for name, axis in self.axes.items()}
        size = self.own_size(chosen) if self.own_size else size
        sides = zip(self.size, [*size] * (len(self.size) // len(size)), strict=True)
        return Point(self.name, tuple(sides), tuple(chosen.items()))

    def description(self) -> dict[str, Any]:
        """For a manifest, so that a report needs nothing but the run."""
        return {
            "origin": self.origin,
            "size": [*self.size],
            "axes": {name: [*axis.choices] or axis.default for name, axis in self.axes.items()},
            "baselines": dict(self.baselines),
            **({"batch_baselines": dict(self.batch_baselines)} if self.batch_baselines else {}),
            "counts": [*(["flops"] if self.flops else []), "traffic_bytes"],
        }


def _require_free_names(size: Sequence[object], axes: Sequence[object]) -> None:
    for kind, name in [*(("size", x) for x in size), *(("axis", x) for x in axes)]:
        is_name = isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII)
        if not is_name or keyword.iskeyword(name := str(name)):
            raise ValueError(f"{kind} {name!r}: use a name that can follow `point.` in Python")
        spelt = values.folded(name)
        common = columns.COMMON.get(spelt, int)
        if spelt in columns.RESERVED or (kind == "size" and common is not int):
            raise ValueError(f"{kind} {name!r} collides with the column `{spelt}`; rename it")
        if spelt in _KEYWORDS or (spelt == "dtype" != name):
            raise ValueError(f"{kind} {name!r} collides with gpuperf's own `{spelt}`; rename it")
    if (twice := values.repeated(map(values.folded, [*size, *axes]))) is not None:
        raise ValueError(f"two sizes or axes are named {twice!r}; rename one")
