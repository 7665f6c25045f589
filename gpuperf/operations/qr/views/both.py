"""The views of `qr` and `geqrf`: speed by shape, and what the condition number costs."""

from collections.abc import Iterator
from math import nan
from statistics import median_high, mode
from types import MappingProxyType

import pandas as pd

from gpuperf.linalg.cholesky.paths import HOUSEHOLDER, PATHS
from gpuperf.operations.qr.inputs import KINDS
from gpuperf.operations.qr.views import figures, findings, pairs
from gpuperf.views.base import SHARED_NAMES, Views, listing
from gpuperf.views.coverage import at_few_shapes
from gpuperf.views.declared import Declared
from gpuperf.views.rows import Row
from gpuperf.views.sentences import Finding
from gpuperf.views.tables import Table

_NAMES = {"cusolver": "cuSOLVER", "host_lapack": "Host LAPACK", "cholesky_qr": "CholeskyQR"}
_NAMES |= {"host_cholesky_qr": "Host CholeskyQR", "householder_qr": "Householder QR"}
_NAMES |= {"cublas_batched": "cuBLAS batched", "cusolver_loop": "cuSOLVER loop"}


class GeqrfViews(Views):
    """Its figure always has the mode that was asked for, whoever else is in it."""

    names = MappingProxyType(SHARED_NAMES | _NAMES | pairs.TITLES)
    rank = 2
    check = "factorisations by residual and orthogonality"
    inputs = KINDS
    shown = (("orthogonality", "orthogonality", 1), ("path", "path", None), ("passes", "passes", 1))
    returned = ("orthogonality", "path", "passes")

    def completed(self, table: pd.DataFrame, stored: list[list[Row]]) -> pd.DataFrame:
        routes = pd.DataFrame(map(_route, stored), columns=["path", "passes"])
        return table.drop(columns=[*routes], errors="ignore").assign(
            orthogonality=table.get("orthogonality", nan),
            path=routes["path"],
            passes=routes["passes"].astype("Int64"),
        )

    def extras(self, rows: pd.DataFrame) -> list[tuple[set[str], pd.Series]]:
        is_extra = at_few_shapes(rows, ["run", "dtype", "batch"], "input", "condition")
        return [({"input", "condition"}, is_extra)]

    def declared(self, rows: pd.DataFrame) -> Iterator[Declared]:
        yield figures.by_shape(f"{self.operation}_gflops", self.by_size(rows), rows)
        if len(swept := pairs.by_condition(pairs.paired(rows), least=2)):
            yield figures.by_condition(f"{self.operation}_condition", swept)

    def tables(self, rows: pd.DataFrame, raw: pd.DataFrame) -> Iterator[Table]:
        yield from super().tables(rows, raw)
        rows = rows[rows["status"] == "ok"]
        lead = "Relative residual of A - QR, and the Frobenius norm of I - Q^H Q."
        columns = {"error": "Residual", "orthogonality": "Orthogonality"}
        if rows["passes"].notna().any():
            columns |= {"path": "Path", "passes": "Passes", "speedup": "Speed-up"}
        yield from listing(f"{self.operation}_accuracy", lead, pairs.paired(rows), raw, columns)

    def findings(self, rows: pd.DataFrame, runs: list[str]) -> list[Finding]:
        return findings.find(rows, Views.by_size(self, rows), runs)


class QrViews(GeqrfViews):
    rank = 1

    def by_size(self, rows: pd.DataFrame) -> pd.DataFrame:
        return super().by_size(pairs.paired(rows))


def _route(repeats: list[Row]) -> tuple[str | None, int | None]:
    """The path that most samples took, and their median count of passes."""
    if any(row["status"] != "ok" for row in repeats):
        return None, None
    taken: list[tuple[float, float]] = []
    for row in repeats:
        details = {detail["name"]: detail["values"] for detail in row["details"]}
        taken += zip(details.get("path", ()), details.get("passes", ()), strict=False)
    if not taken:
        return HOUSEHOLDER if repeats[0]["origin"] == "vendor" else None, None
    usual = mode(path for path, _ in taken)
    return PATHS[int(usual)], int(median_high(passes for path, passes in taken if path == usual))
