"""A point is an operation with every axis fixed; a mode is how it is timed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gpuperf.core.axes import wording
from gpuperf.core.columns import LAYOUT
from gpuperf.core.precision import DTYPES

LAUNCHES = ("queued", "graph", "eager")
CACHES = ("cold", "hot")


@dataclass(frozen=True)
class Point:
    """Each size and axis is also an attribute: point.rows, point.dtype."""

    operation: str
    sizes: tuple[tuple[str, int], ...]
    axes: tuple[tuple[str, Any], ...]  # dtype first

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> Self:
        sizes, axes = (tuple((name, row[name]) for name in row[key].split(",")) for key in LAYOUT)
        return cls(row["operation"], sizes, axes)

    def to_row(self) -> dict[str, Any]:
        names = (",".join(dict(part)) for part in (self.sizes, self.axes))
        layout = dict(zip(LAYOUT, names, strict=True))
        return {"operation": self.operation, **dict(self.sizes + self.axes), **layout}

    def __getattr__(self, name: str) -> Any:
        # Through vars(), because pickle asks an empty instance.
        known = dict(vars(self).get("sizes", ()) + vars(self).get("axes", ()))
        if name not in known:
            raise AttributeError(f"the point has no {name!r}; it has {', '.join(known)}")
        return known[name]

    def get(self, name: str, default: Any = None) -> Any:
        """For an axis that the operation or the point may lack."""
        value = getattr(self, name, None)
        return default if value is None else value

    @property
    def shape(self) -> str:
        return "x".join(str(side) for _, side in self.sizes)

    @property
    def item_bytes(self) -> int:
        return DTYPES[self.dtype].item_bytes

    @property
    def is_complex(self) -> bool:
        return DTYPES[self.dtype].is_complex

    @property
    def arithmetic(self) -> str:
        """The precision of the dtype itself."""
        return DTYPES[self.dtype].arithmetic

    @property
    def unusual(self) -> dict[str, Any]:
        """The axes after the dtype whose values do not go without saying."""
        return {name: x for name, x in self.axes[1:] if x not in (None, wording(name).usual)}

    @property
    def label(self) -> str:
        others = (f"{name}={wording(name).identify(x)}" for name, x in self.unusual.items())
        return " ".join([self.operation, self.dtype, self.shape, *others])


@dataclass(frozen=True)
class Mode:
    launch: str
    cache: str
