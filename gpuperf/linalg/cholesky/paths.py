"""The ways in which the adaptive CholeskyQR ends, and how a result row stores them."""

from dataclasses import dataclass

# Results hold the index, so this order is fixed.
HOUSEHOLDER, CHOLESKY2, SHIFTED, CHOLESKY1 = PATHS = (
    "householder",
    "cholesky2",
    "shifted",
    "cholesky1",
)


@dataclass(frozen=True)
class Route:
    passes: int  # Gram matrices judged, of the panel and member that took the most

    @property
    def path(self) -> str:
        return (HOUSEHOLDER, CHOLESKY1, CHOLESKY2, SHIFTED)[min(self.passes, 3)]

    def details(self) -> dict[str, float]:
        return {"path": PATHS.index(self.path), "passes": self.passes}
