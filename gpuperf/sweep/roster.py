"""The cards that a machine had when it was last seen, so that one which is gone can be named."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError
from gpuperf.core.files import write_atomically

ROSTERS = Path("results", ".cards")


@dataclass(frozen=True)
class Roster:
    count: int = 0  # that it should have
    cards: Sequence[DeviceInfo] = ()

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            content = json.loads(file.read_bytes())
            return cls(int(content["count"]), [DeviceInfo(**one) for one in content["cards"]])
        except FileNotFoundError:
            return cls()
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{file} cannot be read ({error!r}); delete it") from None

    def save(self, file: Path) -> None:
        write_atomically(file, json.dumps(asdict(self), indent=1).encode())

    def after(self, seen: Sequence[DeviceInfo], count: int | None) -> Self:
        """`count` is Slurm's. With as many as it should have, any that is gone was replaced."""
        count = max(self.count, len(seen)) if count is None else count
        gone = [card for card in self.cards if card.uuid not in {one.uuid for one in seen}]
        return type(self)(count, [*seen, *gone * (len(seen) < count)])
