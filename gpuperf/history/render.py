"""A comparison as a table, Markdown, JSON and JUnit. Each opens with the verdict."""

import json
from collections.abc import Sequence

import pandas as pd

from gpuperf.core.rows import FAULTS, Row
from gpuperf.history import exports
from gpuperf.history.comparison import COLUMNS, ORDER, Comparison
from gpuperf.history.exports import TestCase, TestSuite
from gpuperf.history.medians import named
from gpuperf.history.verdicts import MOST_REPEATS
from gpuperf.report import text
from gpuperf.report.rows import records
from gpuperf.report.tables import Table

_QUIET = ("inconclusive", "same", "not measured")
_SCOPES = {
    "everything": "Nearly everything is slower, the vendor's rows too: look at the node, "
    "the driver and the clocks before any kernel.",
    "point": "At some points the baseline is slower along with the others: look at the "
    "machine at that time, or at a library that they share.",
    "contender": "Some contenders are slower while the rest are not: look at their code.",
}


def _verdict(comparison: Comparison) -> str:
    if count := len(comparison.failures):
        return f"Regression in {count} row(s)"
    if comparison.left_out:
        return f"Incomplete, with {len(comparison.left_out)} file(s) left out"
    return "Nothing compared" if comparison.is_empty else "Nothing got worse"


def sentences(comparison: Comparison) -> list[str]:
    rows = comparison.rows
    counts = rows["verdict"].value_counts()
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in ORDER if verdict in counts)
    found = [f"{_verdict(comparison)}. {comparison.new} against {comparison.base}: {tally}."]
    if len(set(comparison.devices)) > 1:
        base, new = comparison.devices
        return [*found, f"The devices differ ({new} against {base}), so nothing is an alarm."]
    if len({frozenset(card.key for card in run.cards) for run in comparison.runs}) > 1:
        found.append("The runs are from different cards, so a change may be the card's.")
    scopes = set(comparison.alarms["scope"])
    found += [sentence for scope, sentence in _SCOPES.items() if scope in scopes]
    if still_faulty := (rows["status"].isin(FAULTS) & (rows["verdict"] == "not measured")).sum():
        found.append(f"{still_faulty} row(s) are wrong or failed, and had no time before either.")
    return found + _deciding(rows.loc[rows["verdict"] == "inconclusive", "repeats_to_decide"])


def _deciding(needed: pd.Series) -> list[str]:
    if needed.empty:
        return []
    if (known := needed.dropna()).empty:
        return [f"The inconclusive rows are too near the threshold for {MOST_REPEATS} repeats."]
    half, most = (int(known.quantile(share, interpolation="higher")) for share in (0.5, 1))
    said = f"If the ratios hold, {half} repeats in each run would decide {(known <= half).sum()} "
    said += f"of the {len(needed)} inconclusive row(s)"
    return [said + (f", and {most} would decide {len(known)}." if most > half else ".")]


def _environment(comparison: Comparison) -> list[str]:
    changes = [f"{key}: {old} -> {new}" for key, (old, new) in comparison.environment.items()]
    base, new = comparison.runs
    return [
        f"Base: {base.title}",
        f"New: {new.title}",
        *(changes or ["The environment is the same."]),
    ]


def _note(row: Row) -> str:
    drift = f"drift since {row['drifted_since']}" if row["drifted_since"] else ""
    needed = f"{row['repeats_to_decide']} repeats would decide" if row["repeats_to_decide"] else ""
    source = "its point's source changed" if row["scope"] and row["source_changed"] else ""
    said = "; ".join(filter(None, [drift, needed, row["scope"], source]))
    return text.one_line(row["reason"])[:200] or said


def _interval(row: Row) -> str:
    return f"{row['confidence']:.0%} interval"


def _line(row: Row) -> dict[str, str]:
    timed = row["ratio"] is not None
    return {
        "Row": row["row"],
        "Verdict": row["verdict"],
        "Time ratio": f"{row['ratio']:.3f}" if timed else "",
        _interval(row): f"{row['low']:.3f} to {row['high']:.3f}" if timed else "",
        "Now (us)": text.rounded(1e6 * row["new_s"]) if timed else "",
        "Note": _note(row),
    }


def outcome(row: Row) -> str:
    """What became of one row, in a line."""
    line = _line(row)
    ratio = f", time ratio {line['Time ratio']} ({line[_interval(row)]})" * bool(line["Time ratio"])
    return "; ".join(filter(None, [row["verdict"] + ratio, line["Note"]]))


def _listed(comparison: Comparison, every_row: bool) -> pd.DataFrame:
    rows = comparison.rows
    shown = rows if every_row else rows[rows["fails"] | ~rows["verdict"].isin(_QUIET)]
    frame = pd.DataFrame(map(_line, records(shown)))
    if len(comparison.runs[1].cards) > 1 and len(frame):
        places = shown[["host", "device_uuid"]].fillna("").to_numpy()
        frame["Measured on"] = [" ".join(place).strip() for place in places]
    return frame


def table(comparison: Comparison, every_row: bool = False) -> str:
    frame = _listed(comparison, every_row)
    widths = [max(len(name), frame[name].str.len().max()) for name in frame]
    lines = (
        "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in (frame.columns, *frame.to_numpy())
    )
    verdict, *more = sentences(comparison)
    blocks = [verdict, "\n".join(lines), "\n".join([*more, *_environment(comparison)])]
    return "\n\n".join(filter(None, blocks)) + "\n"


def markdown(comparison: Comparison, every_row: bool = False, most_rows: int = 100) -> str:
    """Short enough for a mail or a pull request's comment, unless it is to have every row."""
    verdict, *more = map(text.markdown, sentences(comparison))
    blocks = [verdict]
    if len(frame := _listed(comparison, every_row)):
        shown = frame if every_row else frame.iloc[:most_rows]
        rest = f" And {len(frame) - len(shown)} more." if len(shown) < len(frame) else ""
        listed = Table("", f"A ratio is the new time over the old.{rest}", {"": records(shown)})
        blocks.append(listed.markdown().rstrip())
    environment = "\n".join(f"- {text.markdown(line)}" for line in _environment(comparison))
    return "\n\n".join([*blocks, *more, environment]) + "\n"


def as_json(comparison: Comparison) -> str:
    content = {
        "base": comparison.base,
        "new": comparison.new,
        "devices": comparison.devices,
        "cards": [[named([card]) for card in run.cards] for run in comparison.runs],
        "regression": bool(len(comparison.failures)),
        "summary": sentences(comparison),
        "environment": comparison.environment,
        "left_out": comparison.left_out,
        "rows": records(comparison.rows[COLUMNS]),
    }
    return json.dumps(content, indent=1) + "\n"


def lost_cases(left_out: Sequence[str]) -> list[TestCase]:
    return [TestCase("files", line, "error", "left out") for line in left_out]


def cases(rows: pd.DataFrame) -> list[TestCase]:
    found = []
    for row in records(rows):
        is_open = row["verdict"] in ("inconclusive", "not measured", "vanished")
        kind = "failure" if row["fails"] else "skipped" if is_open else "system-out"
        found.append(TestCase(row["point"], row["row"], kind, outcome(row)))
    return found


def junit(comparison: Comparison) -> str:
    said = [*sentences(comparison), *_environment(comparison)]
    every = lost_cases(comparison.left_out) + cases(comparison.rows)
    return exports.junit([TestSuite("gpuperf compare", every, said)])
