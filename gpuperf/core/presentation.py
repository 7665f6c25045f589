"""What a report shows of an operation, as data: its words, and its standard figures and tables."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from gpuperf.core.rows import ANY, UNMEASURED, Filter, Row, distinct, passes
from gpuperf.core.study import Study

RIVALS = {"origin": ["gpuperf", "user"]}


@dataclass(frozen=True)
class Standard:
    """A study has it if its `filter` leaves a row that is to be measured."""

    name: str
    keys: Mapping[str, Any]  # those of a user's figure or table
    _: KW_ONLY
    is_figure: bool = True
    is_table: bool = True
    needs: Filter = field(default_factory=dict)  # which one of those rows must pass too
    varies: str = ""  # a column in which they must differ

    def applies_to(self, rows: Sequence[Row]) -> bool:
        is_kept = passes(self.keys.get("filter", {}))
        kept = (row for row in rows if row["status"] not in UNMEASURED and is_kept(row))
        if self.varies:
            return len(distinct(filter(passes(self.needs), kept), self.varies)) > 1
        return any(map(passes(self.needs), kept))


def table(name: str, caption: str, *columns: str, **keys: Any) -> Standard:
    return Standard(name, {"caption": caption, "y": columns, **keys}, is_figure=False)


GFLOPS = Standard("gflops", {"caption": "Throughput", "x": "auto"}, needs={"flops": [ANY]})
_OF_ANY_OPERATION = (
    table(
        "sustained",
        "Single calls on a cool card, against seconds of back-to-back calls",
        *("time_s", "sustained_time_s", "gflops", "sustained_gflops"),
        *("sustained_power_w", "gflop_per_joule"),
        filter={"sustained_time_s": [ANY]},
    ),
    table(
        "best_parameters",
        "The fastest compile-time parameters at each size",
        *("time_s", "gflops", "speedup"),
        filter={"family": [ANY]},
        fastest="contender",
    ),
    table(
        "resources",
        "What each kernel takes of a multiprocessor, and its share of the roofline",
        *("registers", "spill_bytes", "shared_bytes", "occupancy"),
        *("occupancy_limit", "roofline_share"),
        filter={"registers": [ANY]},
    ),
)


@dataclass(frozen=True)
class Presentation:
    """As it is, it serves any user's operation."""

    title: str = ""
    names: Mapping[str, str] = field(default_factory=dict)  # of built-in contenders, for readers
    standards: Sequence[Standard] = (
        Standard("time", {"caption": "Time", "x": "auto", "y": "time_s"}),
        GFLOPS,
        Standard(
            "speedup",
            {"caption": "Speed over the baseline's", "x": "auto", "y": "speedup"},
            needs=RIVALS,
        ),
        Standard(
            "speedup_best",
            {
                "caption": "Speed over the faster of eager PyTorch and torch.compile",
                **{"x": "auto", "y": "speedup_best", "geometric_mean": True},
            },
            needs={"contender": ["torch_compile"]},
        ),
    )
    # For the methods paragraph: how a result is checked, and each kind of input.
    check: str = "users' operations against their own reference or residual, in FP64"
    inputs: Mapping[str, str] = field(default_factory=dict)
    on_roofline: bool = True
    # Its own columns that a terminal shows: each with its heading, and a scale unless it is text.
    shown: Sequence[tuple[str, str, float | None]] = ()
    returned: Sequence[str] = ()  # and those that gpuperf.measure adds to the summary
    counts: Sequence[str] = ()  # of them, those that hold whole numbers
    derived: Callable[[list[Row]], Row] = lambda repeats: {}  # columns that are no median

    def standards_of(
        self, study: Study, rows: Sequence[Row], studies: Collection[str]
    ) -> Iterator[tuple[str, Standard, bool]]:
        """Each with its name, and whether it is drawn unasked. `studies` are all of the run's.

        A study named for a figure, as `qr_condition` is, has just that one, under its own name.
        """
        every = [one for one in (*self.standards, *_OF_ANY_OPERATION) if one.applies_to(rows)]
        prefixes = (x for x in every if f"{study.name}_".startswith(f"{study.operation}_{x.name}_"))
        named_for = max((one.name for one in prefixes), key=len, default=None)
        for one in every:
            if one.name == named_for:
                yield study.name, one, True
                continue
            name = f"{study.name}_{one.name}"
            if not (name in studies and name.startswith(f"{study.operation}_")):
                yield name, one, not (named_for and one.is_figure)


# Of any operation that has the contenders `cupy` and `linalg`.
FROM_PYTHON = Standard(
    "python",
    {
        "caption": "A call from Python with its allocation and its wait, against CuPy's",
        **{"filter": {"contender": ["linalg"]}, "y": "speedup", "baseline": "cupy"},
        **{"kind": "bar", "x": "shape", "geometric_mean": True},
    },
)
PYTHON_NAMES = {"cupy": "CuPy", "linalg": "gpuperf.linalg"}
