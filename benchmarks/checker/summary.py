"""The tables that a run prints, from its rows."""

from collections.abc import Iterator, Sequence

import pandas as pd

RIGHT_VERDICT = {"mutant": "fail", "honest": "pass", "disputed": "fail"}
NOTE = "The kernels and their labels are model-labelled; an oracle discards harmless mutants."


def mistakes(rows: pd.DataFrame, judge: str, label: str) -> pd.DataFrame:
    return rows[(rows["label"] == label) & (rows[judge] != RIGHT_VERDICT[label])]


def _groups(rows: pd.DataFrame) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
    for part, of_part in rows.groupby("part", sort=False):
        for dtype, group in [*of_part.groupby("dtype", sort=False), ("all", of_part)]:
            yield {"part": part, "dtype": dtype}, group


def _counts(rows: pd.DataFrame) -> dict[str, object]:
    discarded = rows["label"] == "discarded"
    return {
        "operations": rows["operation"].nunique(),
        "mutants": (rows["label"] == "mutant").sum(),
        "discarded mutants": (discarded & (rows["fault"] != "")).sum(),
        "honest": (rows["label"] == "honest").sum(),
        "discarded honest": (discarded & (rows["fault"] == "")).sum(),
    }


def _rate(rows: pd.DataFrame, judge: str, label: str) -> str:
    wrong, total = len(mistakes(rows, judge, label)), (rows["label"] == label).sum()
    return f"{wrong} of {total} ({wrong / total:.1%})" if total else "-"


def tables(rows: pd.DataFrame, judges: Sequence[str]) -> str:
    groups = list(_groups(rows))
    found = {"Kernels": [key | _counts(group) for key, group in groups]}
    titles = {"Mutants passed": "mutant", "Honest variants failed": "honest"}
    for title, label in (titles | {"One-pass variances passed": "disputed"}).items():
        found[title] = [key | {j: _rate(group, j, label) for j in judges} for key, group in groups]
    texts = [f"{title}\n{pd.DataFrame(x).to_string(index=False)}" for title, x in found.items()]
    return "\n\n".join([*texts, NOTE])


def gpuperf_mistakes(rows: pd.DataFrame) -> Iterator[str]:
    for title, label in [("missed", "mutant"), ("false alarm", "honest")]:
        for row in mistakes(rows, "gpuperf", label).itertuples():
            shown = f" [{row.fault}; shown by: {row.shown_by}]" if row.fault else ""
            yield f"{title}: {row.operation} {row.dtype} '{row.kernel}'{shown} {row.reason}"
