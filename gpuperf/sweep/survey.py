"""Which cards this machine has. Other processes ask, since one bad card can hang the driver."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial

from gpuperf.backends import discovery
from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError
from gpuperf.sweep.overlay import Overlay

VISIBLE = "CUDA_VISIBLE_DEVICES"
PATIENCE_S = 60.0  # Without persistence mode, the driver takes seconds for each card.
_MOST_CARDS = 16


@dataclass(frozen=True)
class Survey:
    cards: list[DeviceInfo] = field(default_factory=list)
    error: str = ""  # when the driver was asked for all at once


def alone(card: DeviceInfo) -> dict[str, str]:
    """The environment in which it is the only card. An index shifts if another drops out."""
    if not card.uuid:
        return {}
    return {VISIBLE: card.uuid.replace("GPU-", "MIG-") if " MIG " in card.name else card.uuid}


def survey(overlay: Overlay, expected: int, known_uuids: Sequence[str]) -> Survey:
    whole = _ask(overlay, None)
    # One card that fails keeps the driver from starting for any process that can see it,
    # and of several MIG instances a process may see only one.
    if VISIBLE in os.environ and (whole.error or len(whole.cards) < expected):
        names = os.environ[VISIBLE].split(",")
    elif whole.error:
        names = [*known_uuids, *map(str, range(_MOST_CARDS))]
    else:
        return whole
    with ThreadPoolExecutor(len(names)) as pool:
        each = [*pool.map(partial(_ask, overlay), names)]
    found = {card.uuid: card for one in (whole, *each) for card in one.cards}
    return Survey([*found.values()], whole.error)


def _ask(overlay: Overlay, visible: str | None) -> Survey:
    process = subprocess.Popen(
        [overlay.python, "-P", "-m", __name__],
        env=overlay.environment() | ({} if visible is None else {VISIBLE: visible}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,
    )
    try:
        listed, said = process.communicate(timeout=PATIENCE_S)
    except subprocess.TimeoutExpired:
        process.kill()  # It may be stuck in the driver, so it is not waited for.
        return Survey(error=f"The driver did not answer within {PATIENCE_S:g} s.")
    if process.returncode:
        last = said.decode(errors="replace").strip().rpartition("\n")[2]
        return Survey(error=last or f"Asking the driver ended with status {process.returncode}.")
    return Survey([DeviceInfo(**one) for one in json.loads(listed.splitlines()[-1])])


if __name__ == "__main__":
    try:
        print(json.dumps([*map(asdict, discovery.resolve_all("cuda:each"))]))
    except UsageError as error:
        sys.exit(str(error).removesuffix(f" {discovery.OR_CPU}"))
