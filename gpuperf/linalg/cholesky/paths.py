"""The ways in which the adaptive CholeskyQR ends, and how a result row stores them."""

from dataclasses import dataclass

# Results hold the index, so this order is fixed.
HOUSEHOLDER, CHOLESKY2, SHIFTED = PATHS = ("householder", "cholesky2", "shifted")


@dataclass(frozen=True)
class Route:
    path: str
    passes: int  # Gram matrices formed, also those before a turn to Householder

    def details(self) -> dict[str, float]:
        return {"path": PATHS.index(self.path), "passes": self.passes}
