"""Tables for people: rounded to their intervals, as Markdown, LaTeX and CSV."""

import re
from dataclasses import dataclass

import pandas as pd

from gpuperf.core.axes import wording
from gpuperf.views import text
from gpuperf.views.rows import (
    Row,
    contender_label,
    context_of,
    records,
    value_label,
    with_shapes,
)
from gpuperf.views.selection import Selection
from gpuperf.views.text import rounded

FLAGGED = "\u2020"
_LATEX_ROWS = 45  # that fit on a page
_LATEX_COLUMN_CHARACTERS = 55


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    parts: dict[str, pd.DataFrame]  # by title; every cell is text

    def markdown(self) -> str:
        blocks = []
        for title, part in self.parts.items():
            lines = [part.columns, *part.to_numpy()]
            rows = [" | ".join(map(text.markdown, line)) for line in lines]
            rows.insert(1, " | ".join([":--", *["--:"] * (part.shape[1] - 1)]))
            blocks += [f"**{text.markdown(title)}**"] if title else []
            blocks.append("\n".join(f"| {row} |" for row in rows))
        return "\n\n".join([*blocks, text.markdown(self.caption)]) + "\n"

    def csv(self) -> str:
        whole = pd.concat([part.assign(part=title) for title, part in self.parts.items()])
        columns = [name for name in whole if name != "part"]
        whole = whole[(["part"] if any(self.parts) else []) + columns]
        # Numbers lose their separators and marks, so that a spreadsheet reads them.
        return text.csv(whole.fillna("").map(_bare_number))

    def latex(self) -> str:
        """One float for each part; needs booktabs."""
        floats: list[str] = []
        for title, part in self.parts.items():
            for first in range(0, len(part), _LATEX_ROWS):
                label = self.name + (f"-{len(floats) + 1}" if floats else "")
                lead = f"{title}. " if title else ""
                rows = part.iloc[first : first + _LATEX_ROWS]
                floats.append(_latex_float(rows, lead + self.caption, label))
        return "\n".join(floats)


def _bare_number(cell: str) -> str:
    is_number = re.fullmatch(f"[\\d,.e-]+{FLAGGED}?", cell)
    return cell.replace(",", "").removesuffix(FLAGGED) if is_number else cell


def _latex_float(part: pd.DataFrame, caption: str, label: str) -> str:
    heads = [re.split(r"(?<=,) | (?=\()", name) for name in part.columns]
    characters = sum(
        2 + max(map(len, [*head, *part.iloc[:, place]])) for place, head in enumerate(heads)
    )
    kind = "table" if characters <= _LATEX_COLUMN_CHARACTERS else "table*"
    stacks = (r"\shortstack[r]{" + r"\\".join(map(text.latex, head)) + "}" for head in heads)
    lines = [
        rf"\begin{{{kind}}}[tp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{text.latex(caption)}}}\label{{tab:{label}}}\smallskip",
        rf"\begin{{tabular}}{{l{'r' * (part.shape[1] - 1)}}}",
        r"\toprule",
        " & ".join(stacks) + r" \\",
        r"\midrule",
        *(" & ".join(map(text.latex, row)) + r" \\" for row in part.to_numpy()),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def cell(row: Row, value: str = "y", low: str = "y_low", high: str = "y_high") -> str:
    if isinstance(row.get(value), str | int):
        return str(row[value])
    if row.get(value) is None:
        return "" if row["status"] == "ok" else str(row["status"])
    return rounded(row[value], row.get(low), row.get(high)) + (FLAGGED if row.get("flags") else "")


def of_selection(selection: Selection, name: str, caption: str) -> Table:
    """A row for each x, a column for each series and a part for each panel."""
    parts = {}
    for title, panel in selection.points.groupby("panel", sort=False):
        by_x: dict[object, dict[str, str]] = {}
        for row in records(panel.sort_values("x", kind="stable") if selection.numeric else panel):
            column = selection.y_label if row["series"] == row["x"] else row["series"]
            x = wording(selection.view.x).spell(row["x"])
            by_x.setdefault(row["x"], {selection.x_label: x})[column] = cell(row)
        parts[str(title)] = pd.DataFrame(by_x.values()).fillna("")
    marked = f" {FLAGGED} marks a flagged row." if selection.points["flags"].any() else ""
    return Table(name, f"{selection.y_label}. {caption}{marked}", parts)


def listing(name: str, caption: str, rows: pd.DataFrame, columns: dict[str, str]) -> Table:
    """A row for each summary row: what tells it from the others, and then `columns`."""
    shaped = with_shapes(rows)
    keys = [key for key in [*context_of(rows), "streams"] if shaped[key].nunique(dropna=False) > 1]

    def line(row: Row) -> dict[str, str]:
        return {
            "Shape": row["shape"],
            **{key: value_label(row, key, {}).removeprefix(f"{key} ") for key in keys},
            "Contender": contender_label(row),
            **{
                label: cell(row, column, f"{column}_low", f"{column}_high").rstrip(FLAGGED)
                for column, label in columns.items()
            },
        }

    return Table(name, caption, {"": pd.DataFrame(map(line, records(shaped)))})


def of_ceilings(limits: pd.DataFrame, caption: str) -> Table:
    parts = {
        (str(run) if limits["run"].nunique() > 1 else ""): pd.DataFrame(
            {
                "Ceiling": "Copy, read plus write (GB/s)"
                if row["ceiling"] == "copy"
                else f"{row['ceiling'].upper()} (GFLOP/s)",
                "Rate": rounded(row["per_s"] / 1e9),
            }
            for row in records(rows)
        )
        for run, rows in limits.groupby("run", sort=False)
    }
    return Table("ceilings", caption, parts)
