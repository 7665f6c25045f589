"""Why a card is slow, as far as its telemetry shows."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class _Sign:
    cause: str
    words: str  # with a place for the reading
    columns: tuple[str, ...]  # the most telling first
    below: float = 0.0  # the share by which the reading must be under the usual one
    above: float = 0.0  # or else the amount by which it must be over it


# Root causes before the clock, which they all lower.
_SIGNS = (
    _Sign("power cap", "power limit {:.0f} W", ("power_limit_w",), below=0.01),
    _Sign("power cap", "at its cap {:.0%} of the time", ("sustained_power_cap_share",), above=0.3),
    _Sign("power cap", "braked {:.0%} of the time", ("sustained_brake_share",), above=0.1),
    _Sign("temperature", "too hot {:.0%} of the time", ("sustained_thermal_share",), above=0.1),
    _Sign("temperature", "{:.0f} \u00b0C", ("sustained_temperature_c", "temperature_c"), above=10),
    _Sign(
        "clock",
        "SM clock {:.0f} MHz",
        ("clock_mhz", "sm_clock_mhz", "max_sm_clock_mhz"),
        below=0.01,
    ),
    _Sign(
        "clock",
        "memory clock {:.0f} MHz",
        ("sustained_memory_clock_mhz", "memory_clock_mhz"),
        below=0.01,
    ),
    _Sign("link", "PCIe x{:.0f}", ("pcie_width",), below=0.2),
    _Sign("link", "PCIe generation {:.0f}", ("pcie_generation",), below=0.1),
    _Sign("shared", "another process in {:.0%} of its jobs", ("is_shared",), above=0.3),
)


def causes_of(own: Mapping[str, float], usual: Mapping[str, float]) -> dict[str, str]:
    """By cause, the readings that show it. An unknown reading is NaN, and shows nothing."""
    found: dict[str, list[str]] = {}
    for sign in _SIGNS:
        for name in sign.columns:
            is_low = sign.below and own[name] < usual[name] * (1 - sign.below)
            if is_low or (sign.above and own[name] >= usual[name] + sign.above):
                others = sign.words[sign.words.index("{") : sign.words.index("}") + 1]
                said = f"{sign.words.format(own[name])}, not {others.format(usual[name])}"
                found.setdefault(sign.cause, []).append(said)
                break
    return {cause: "; ".join(readings) for cause, readings in found.items()}
