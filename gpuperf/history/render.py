"""A comparison as a table, as Markdown and as JSON."""

import json

import pandas as pd

from gpuperf.history.comparison import COLUMNS, ORDER, Comparison
from gpuperf.views import text
from gpuperf.views.rows import Row, records
from gpuperf.views.tables import Table

_QUIET = ("inconclusive", "same", "not measured")
_SCOPES = {
    "everything": "Nearly everything is slower, the vendor's rows too: look at the node, "
    "the driver and the clocks before any kernel.",
    "point": "At some points the baseline is slower along with the others: look at the "
    "machine at that time, or at a library that they share.",
    "contender": "Some contenders are slower while the rest are not: look at their code.",
}


def sentences(comparison: Comparison) -> list[str]:
    counts = comparison.rows["verdict"].value_counts()
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in ORDER if verdict in counts)
    found = [f"{comparison.new} against {comparison.base}: {tally}."]
    if len(set(comparison.devices)) > 1:
        base, new = comparison.devices
        return [*found, f"The devices differ ({new} against {base}), so nothing is an alarm."]
    scopes = set(comparison.alarms["scope"])
    return found + [sentence for scope, sentence in _SCOPES.items() if scope in scopes]


def _environment(comparison: Comparison) -> list[str]:
    changes = [f"{key}: {old} -> {new}" for key, (old, new) in comparison.environment.items()]
    return changes or ["The environment is the same."]


def _line(row: Row) -> dict[str, str]:
    timed = row["ratio"] is not None
    return {
        "Row": row["row"],
        "Verdict": row["verdict"],
        "Time ratio": f"{row['ratio']:.3f}" if timed else "",
        "95% interval": f"{row['low']:.3f} to {row['high']:.3f}" if timed else "",
        "Now (us)": text.rounded(1e6 * row["new_s"]) if timed else "",
        "Note": text.one_line(row["reason"])[:200] or row["scope"],
    }


def _frame(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(map(_line, records(rows)))


def table(comparison: Comparison) -> str:
    frame = _frame(comparison.rows)
    widths = [max(len(name), frame[name].str.len().max()) for name in frame]
    lines = (
        "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in (frame.columns, *frame.to_numpy())
    )
    return "\n".join([*lines, "", *sentences(comparison), *_environment(comparison), ""])


def markdown(comparison: Comparison, most_rows: int | None = None) -> str:
    """With `most_rows`, only that many of the rows that changed: short enough to mail."""
    rows = comparison.rows
    if most_rows is not None:
        rows = rows[~rows["verdict"].isin(_QUIET)]
    blocks = [text.markdown(sentence) for sentence in sentences(comparison)]
    blocks.append("\n".join(f"- {text.markdown(line)}" for line in _environment(comparison)))
    if len(rows):
        more = len(rows) - len(shown := rows.iloc[:most_rows])
        caption = f"And {more} more." if more else "A ratio is the new time over the old."
        blocks.append(Table("", caption, {"": _frame(shown)}).markdown().rstrip())
    return "\n\n".join(blocks) + "\n"


def as_json(comparison: Comparison) -> str:
    content = {
        "base": comparison.base,
        "new": comparison.new,
        "devices": comparison.devices,
        "regression": bool(len(comparison.alarms)),
        "summary": sentences(comparison),
        "environment": comparison.environment,
        "left_out": comparison.left_out,
        "rows": records(comparison.rows[COLUMNS]),
    }
    return json.dumps(content, indent=1) + "\n"
