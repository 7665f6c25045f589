"""One run against another, or against several nights."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuperf.core.rows import FAULTS
from gpuperf.history.levels import levels_of
from gpuperf.history.medians import Card, RunMedians, differences, named
from gpuperf.history.verdicts import MOST_ROWS, confidence, judge, repeats_to_decide
from gpuperf.report.rows import WORST_FIRST
from gpuperf.sweep.config.cluster import Compare

COLUMNS = ["row", "verdict", "ratio", "low", "high", "base_s", "new_s", "scope", "reason"]
COLUMNS += ["fails", "repeats_to_decide", "source_changed", "drifted_since", "host", "device_uuid"]
ORDER = ["no longer ok", "slower", "faster", "vanished", "appeared", "now ok"]
ORDER += ["inconclusive", "same", "not measured"]
_FEWEST_FOR_EVERYTHING = 4


@dataclass(frozen=True)
class Comparison:
    base: str
    new: str
    devices: tuple[str, str]
    rows: pd.DataFrame  # COLUMNS, and `threshold`, `confidence`, `point`, `status`; worst first
    environment: dict[str, tuple[str, str]]
    left_out: Sequence[str]
    runs: tuple[RunMedians, RunMedians]  # the base that `environment` is from, and the new one

    @property
    def alarms(self) -> pd.DataFrame:
        """Runs on unlike devices raise none."""
        alike = self.devices[0] == self.devices[1]
        return self.rows[self.rows["verdict"].isin(ORDER[:2] if alike else [])]

    @property
    def failures(self) -> pd.DataFrame:
        """The alarms, and the other rows that a gate must not pass."""
        return self.rows[self.rows["fails"]]

    @property
    def is_empty(self) -> bool:
        """Whether no row is in both runs with a time in either."""
        return bool(self.rows["verdict"].isin(["vanished", "appeared", "not measured"]).all())


def row_states(run: RunMedians) -> pd.DataFrame:
    """By row, its worst job."""
    ranked = run.jobs.sort_values("status", key=lambda s: s.map(WORST_FIRST.index), kind="stable")
    return ranked.drop_duplicates("row").set_index("row").loc[run.jobs["row"].unique()]


def _measured(run: RunMedians) -> pd.DataFrame:
    spoilt = run.jobs.loc[run.jobs["status"] != "ok", "row"]
    return run.jobs[~run.jobs["row"].isin(spoilt)]


def compare_runs(
    bases: Sequence[RunMedians],
    new: RunMedians,
    settings: Compare,
    ignoring: Mapping[str, Collection[str]] | None = None,
    strict: bool = False,
) -> Comparison:
    """`bases` go from old to new. They are nights if `ignoring` is given, which has by run
    the rows that are not to be learnt from."""
    past, names = [], [run.name for run in bases]
    for night, run in enumerate(bases):
        jobs = _measured(run).assign(night=night)
        past.append(jobs[~jobs["row"].isin((ignoring or {}).get(run.name, ()))])
    history = pd.concat(past, ignore_index=True)
    nightly, on_new_card = ignoring is not None, set[str]()
    if nightly and len({card.key for run in (*bases, new) for card in run.cards}) > 1:
        history, on_new_card = _on_the_same_cards(history, new.jobs)
    levels = levels_of(history, settings)
    judged = judge(levels, _measured(new), settings, nightly, on_new_card)

    before, after = row_states(bases[-1]), row_states(new)
    rows = pd.concat([after, before[~before.index.isin(after.index)]]).join(judged)
    is_ok, was_ok = rows["status"] == "ok", rows.index.isin(levels.rows)
    for verdict, applies in {
        "vanished": ~rows.index.isin(after.index),
        "no longer ok": was_ok & ~is_ok,
        "appeared": ~rows.index.isin(before.index),
        "now ok": is_ok,
        "not measured": ~is_ok,
    }.items():
        rows["verdict"] = (
            rows["verdict"].astype(object).mask(rows["verdict"].isna() & applies, verdict)
        )
    drifted = rows["drifted"].eq(True)
    # Rows that drift together cross the line on different nights.
    rows["scope"] = _scopes(rows).mask(drifted, _scopes(rows.assign(ratio=rows["ratio_to_best"])))
    rows["drifted_since"] = rows["base_night"].where(drifted).map(dict(enumerate(names)))
    rows["reason"] = (rows["status"] + ": " + rows["reason"]).where(~is_ok, "")
    places = {row: named(cards) for row, cards in cards_by_row(new).items()}
    rows = rows.join(pd.DataFrame.from_dict(places, "index", columns=[*named(())]))
    rows["repeats_to_decide"] = repeats_to_decide(judged, nightly)
    rows["confidence"] = confidence(nightly)
    of_base = history[history["night"] == history["row"].map(judged["base_night"])]
    sources = of_base.groupby("row")["source"].last().reindex(rows.index)
    rows["source_changed"] = sources.notna() & is_ok & (sources != rows["source"])
    is_faulty = rows["status"].isin(FAULTS) & (rows["verdict"] != "vanished")
    fails = rows["verdict"].isin(ORDER[:2]) | (
        is_faulty & ~rows.index.isin(faulty_rows(bases[-1]).index)
    )
    if strict:
        fails |= is_faulty | (rows["verdict"] == "vanished")
    rows["fails"] = fails & (bases[-1].device == new.device)
    change = np.log(rows["ratio"].astype(float)).abs().fillna(0)
    keys = -change, rows["verdict"].map(ORDER.index), ~(rows["fails"] & is_faulty), ~rows["fails"]
    rows = rows.iloc[np.lexsort(keys)]
    # An alarm's cause lies between tonight and the last night of the level that its row has left.
    left_at = rows["base_night"].fillna(pd.Series(levels.last_night, levels.rows))
    last_good = int(min(left_at[rows["verdict"].isin(ORDER[:2])], default=-1))
    name = names[0] + (f" to {names[-1]}" if len(names) > 1 else "")
    return Comparison(
        base=name,
        new=new.name,
        devices=(bases[-1].device, new.device),
        rows=rows.rename_axis("row").reset_index(),
        environment=differences(bases[last_good].environment, new.environment),
        left_out=new.left_out,
        runs=(bases[last_good], new),
    )


def _on_the_same_cards(history: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, set[str]]:
    """A row's history on tonight's cards. The rows with a card that is new to them keep all."""
    earlier, tonight = (pd.MultiIndex.from_frame(x[["row", "card"]]) for x in (history, new))
    on_new_card = set(new.loc[~tonight.isin(earlier), "row"])
    is_followed = history["row"].isin(set(new["row"]) - on_new_card)
    return history[earlier.isin(tonight) | ~is_followed], on_new_card


def cards_by_row(run: RunMedians) -> dict[str, tuple[Card, ...]]:
    """Where each row was measured. For one that is wrong or failed, just where that happened."""
    is_faulty = run.jobs["status"].isin(FAULTS)
    return run.cards_of(run.jobs) | run.cards_of(run.jobs[is_faulty])


def _scopes(rows: pd.DataFrame) -> pd.Series:
    """Whose change a changed row's is: the contender's, the point's, or the whole machine's."""
    scopes = pd.Series("", rows.index, dtype=object)
    timed = rows.dropna(subset="ratio")
    # The host's noise would hide a shift of a few percent.
    timed = timed[timed["launch"] != "eager"] if (timed["launch"] != "eager").any() else timed
    baselines = timed.index.intersection(timed["baseline_row"])
    for verdict, sign in {"slower": 1, "faster": -1}.items():
        change = sign * (rows["ratio"] - 1)
        moved = change > rows["threshold"]
        shares = (moved[part].mean() for part in (timed.index, baselines))
        most = len(timed) >= _FEWEST_FOR_EVERYTHING and all(x >= MOST_ROWS for x in shares)
        of_baseline = rows["baseline_row"].map(change)
        company = rows["baseline_row"].map(moved.groupby(rows["baseline_row"]).sum()) > 1
        # Its baseline moved about as far, so the ratio between the two stands.
        shared = company & (of_baseline > rows["threshold"]) & (of_baseline > change / 2)
        scope = shared.map({True: "point", False: "contender"})
        if most:
            alone = change > 2 * change[timed.index].median()
            scope = alone.map({True: "contender", False: "everything"})
        scopes = scopes.mask(rows["verdict"] == verdict, scope)
    return scopes


def faulty_rows(run: RunMedians) -> pd.DataFrame:
    states = row_states(run)
    return states[states["status"].isin(FAULTS)]
