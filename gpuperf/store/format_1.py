"""What format 2 has in columns, and format 1 left to be known or put into words."""

from typing import TYPE_CHECKING

from gpuperf.core.columns import COMMON_AXES, LAYOUT

if TYPE_CHECKING:
    import pandas as pd

ADDED_SINCE = (*LAYOUT, "partner", "retriable")
_PARTNERS_REASON = "the baseline for"


def upgraded(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Stored rows or a summary, with the rows of format 1 filled in. Others stay as they are."""
    if "format_version" in frame and (frame["format_version"] > 1).all():
        return frame
    implied = {
        "size_names": frame["k"].isna().map({True: "m,n", False: "m,n,k"}),
        "axis_names": ",".join(COMMON_AXES),
        "partner": frame["reason"].fillna("").astype(str).str.startswith(_PARTNERS_REASON),
        "device_kind": frame["device"].str.startswith("CPU").map({True: "cpu", False: "cuda"}),
    }
    filled = {
        name: frame[name].where(frame[name].notna(), value) if name in frame else value
        for name, value in implied.items()
    }
    return frame.assign(**filled).astype({"partner": bool})
