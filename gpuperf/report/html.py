"""index.html: one file that needs no network."""

from collections.abc import Mapping
from math import prod
from pathlib import Path

import jinja2

from gpuperf.core.axes import wording
from gpuperf.core.points import Point
from gpuperf.report.contents import Contents
from gpuperf.report.methods import methods
from gpuperf.views import captions, compact
from gpuperf.views.rows import FAULTS, Row, contender_label, records, with_shapes
from gpuperf.views.sentences import Finding
from gpuperf.views.text import rounded

# A heading, and the keys of a value and its interval.
_NUMBERS = {
    "Time (\u00b5s)": ("time_s", "time_low_s", "time_high_s"),
    "GFLOP/s": ("gflops", "gflops_low", "gflops_high"),
    "Speed-up": ("speedup", "speedup_low", "speedup_high"),
    "Over best": ("speedup_best", "speedup_best_low", "speedup_best_high"),
    "Roofline": ("roofline_share",),
    "Error": ("error",),
}


def _line(row: Row, with_run: bool) -> dict[str, tuple[str, float | None]]:
    """Each cell's text, and the number that sorts it if the text does not."""
    point = Point.of_row(row)
    axes = [wording(name).words(value) for name, value in point.unusual.items()]
    cells: dict[str, tuple[str, float | None]] = {"Run": (row["run"], None)} if with_run else {}
    cells |= {
        "Operation": (" ".join([row["operation"], row["dtype"], *axes]), None),
        "Shape": (row["shape"], prod(side for _, side in point.sizes)),
        "Contender": (contender_label(row), None),
        "Streams": (str(row["streams"]), row["streams"]),
        "Mode": (f"{row['launch']}, {row['cache']}", None),
        "Status": (row["status"], None),
    }
    for heading, keys in _NUMBERS.items():
        scale, value = 1e6 if keys[0] == "time_s" else 1, row[keys[0]]
        if value is None:
            cells[heading] = "", None
        else:
            cells[heading] = rounded(*(scale * row[k] for k in keys)), float(f"{value:.6g}")
    return cells | {"Flags": (row["flags"], None), "Reason": (row["reason"], None)}


def template(path: Path) -> jinja2.Template:
    """Whatever is put into it is escaped."""
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.from_string(path.read_text(encoding="utf-8"))


def page(contents: Contents, findings: list[Finding], svgs: Mapping[str, bytes]) -> str:
    summary = with_shapes(contents.summary)
    rows = records(summary)
    lines = [_line(row, summary["run"].nunique() > 1) for row in rows]
    return template(Path(__file__).with_name("index.html.j2")).render(
        title=", ".join(captions.distinct(contents.raw["run"])),
        machines=captions.machines(contents.raw),
        alerts=contents.alerts,
        findings=findings,
        notices=[*contents.results.left_out, *contents.warnings],
        faulty=[line for line in lines if line["Status"][0] in FAULTS],
        flagged=[line for line in lines if line["Flags"][0]],
        lines=lines,
        numeric=["Streams", *_NUMBERS],
        plots=contents.plots,
        images={name: compact.svg_url(svg) for name, svg in svgs.items()},
        tables=contents.tables,
        methods=methods(contents.summary, contents.raw, contents.views),
        environments=captions.environment(contents.raw),
    )
