"""Which figures a run will have, told from its plan, so that each can be a target."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from gpuperf.core.job import Job
from gpuperf.core.points import Point
from gpuperf.core.rows import UNMEASURED, Row, passes, unlabelled, with_shape
from gpuperf.core.study import Study
from gpuperf.core.values import folded
from gpuperf.core.view import CEILINGS, OVERVIEW, ROOFLINE, View, view_file_name
from gpuperf.operations.registry import presentation_of
from gpuperf.sweep.config.load import Loaded


@dataclass(frozen=True)
class Output:
    studies: Sequence[str]  # whose rows it needs
    is_usual: bool = True  # If not, it is made only when asked for by name.


def _rows(job: Job) -> list[Row]:
    """As the job's file will have them, as far as a plan can tell."""
    point = with_shape(job.point.to_row()) | {"baseline": job.baseline}
    point["flops"] = job.operation.flops and 1
    return [
        point
        | asdict(entry.mode)
        | {key: getattr(entry.contender, key) for key in ("origin", "family", "step")}
        | {"contender": entry.contender.name, "streams": entry.streams}
        | {"arithmetic": entry.contender.arithmetic or job.point.arithmetic}
        | {"status": entry.refusal[0] if entry.refusal else "ok"}
        for entry in job.entries
    ]


def outputs(loaded: Loaded, jobs: Iterable[Job]) -> dict[str, dict[str, Output]]:
    """Under "figures" and "tables", each by its file's name."""
    points: dict[str, dict[Point, list[Row]]] = {study.name: {} for study in loaded.studies}
    for job in (job for job in jobs if job.repeat == 1):
        for name in points.keys() & job.studies:
            points[name][job.point] = _rows(job)
    rows = {study.name: study.rows(points[study.name].values()) for study in loaded.studies}
    figures = {OVERVIEW: Output([*rows]), ROOFLINE: Output([*rows], is_usual=False)}
    tables = dict.fromkeys((OVERVIEW, CEILINGS), Output([*rows]))
    for study in loaded.studies:
        shown = presentation_of(study.operation, loaded.operations[study.operation].origin)
        figures |= {ROOFLINE: Output([*rows])} if shown.on_roofline and rows[study.name] else {}
        for name, one, is_usual in shown.standards_of(study, rows[study.name], rows):
            figures |= {name: Output([study.name], is_usual)} if one.is_figure else {}
            tables |= {name: Output([study.name])} if one.is_table else {}
    settings = loaded.config.report
    for found, views in ((figures, settings.figures), (tables, settings.tables)):
        for view in views:
            own = [study for study in loaded.studies if view.is_about(study.name, study.operation)]
            is_usual = any(_has_rows(view, loaded, x, rows[x.name]) for x in own)
            found[view_file_name(view.name)] = Output([x.name for x in own], is_usual)
    return {"figures": figures, "tables": tables}


def _has_rows(view: View, loaded: Loaded, study: Study, rows: list[Row]) -> bool:
    labels = [*loaded.config.report.labels.items(), *view.labels.items()]
    labels += presentation_of(study.operation, None).names.items()
    wanted = {key: unlabelled(given, labels) for key, given in view.filter.items()}
    is_kept = passes({key: x for key, x in wanted.items() if folded(key) not in ("run", "device")})
    return any(row["status"] not in UNMEASURED and is_kept(row) for row in rows)
