"""Seconds of back-to-back calls: the rate and power at which a card settles."""

import time
from collections.abc import Callable

from gpuperf.measuring.sampling import Now

# Between looks at the clock. Long beside a synchronisation, short beside the phase.
_BATCH_S = 0.1


def sustain(
    run_calls: Callable[[int], None],
    call_s: float,
    duration_s: float,
    energy_j: Callable[[], float | None],
    now: Now = time.monotonic,
) -> dict[str, float]:
    """`run_calls(n)` makes n calls and waits for them. The first half only heats the card."""

    def phase(per_call_s: float) -> tuple[int, float]:
        batch = max(1, round(_BATCH_S / per_call_s))
        calls, began = 0, now()
        while (elapsed_s := now() - began) < duration_s / 2:
            run_calls(batch)
            calls += batch
        return calls, elapsed_s

    calls, elapsed_s = phase(max(call_s, 1e-5))
    before_j = energy_j()
    calls, elapsed_s = phase(elapsed_s / calls)
    after_j = energy_j()
    found = {"sustained_time_s": elapsed_s / calls}
    if before_j is not None and after_j is not None:
        found["sustained_power_w"] = (after_j - before_j) / elapsed_s
    return found
