"""From the entries of a sweep to its studies."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.core.operation import Operation
from gpuperf.core.study import Part, Study
from gpuperf.operations.registry import Operations
from gpuperf.sweep.config.entry import SweepEntry

# An entry, and what makes an error that names its line.
Placed = tuple[SweepEntry, Callable[[object], UsageError]]


def studies_of(entries: Iterable[Placed], operations: Operations) -> list[Study]:
    found: dict[str, Study] = {}
    for entry, error in entries:
        name = entry.study_name
        study = found.get(values.folded(name)) or Study(name, entry.operation)
        if study.operation != entry.operation:
            raise error(
                f"study: {name!r} is about {study.operation} already, and a study has one "
                f"operation; give this {entry.operation} entry another `study`"
            )
        if entry.title and study.title not in ("", entry.title):
            raise error(f"title: the study {name!r} has the title {study.title!r}; keep one")
        parts = [*study.parts, *_parts(entry, operations[entry.operation])]
        found[values.folded(name)] = replace(study, title=study.title or entry.title, parts=parts)
    return [*found.values()]


def _parts(entry: SweepEntry, operation: Operation) -> list[Part]:
    sides = len(operation.size)
    sizes = entry.sizes or [(*dict(point.sizes).values(),) for point in entry.points(operation)]
    return [
        Part(
            sizes=[[*size] * (sides // len(size)) for size in sizes],
            axes={name: [*given.get(name, [x.default])] for name, x in operation.axes.items()},
            contenders=[*entry.contenders],
            only_when_named=[one.name for one in operation.contenders if one.opt_in],
            streams=[*entry.streams],
            launch=[*(entry.launch or operation.launches)],
            cache=[*entry.cache],
        )
        for given in entry.axis_values(operation)
    ]
