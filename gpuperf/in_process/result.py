"""What gpuperf.check returns."""

from dataclasses import dataclass, field
from typing import Any

Arguments = tuple[Any, ...]


@dataclass(frozen=True, repr=False)
class Result:
    """True if `ok`. `error` and `limit` are relative Frobenius norms, on the drawn inputs."""

    ok: bool
    reason: str = ""
    error: float | None = None
    limit: float | None = None
    flags: tuple[str, ...] = ()
    cases: int = 0  # sets of inputs that it was called on
    inputs: Arguments | None = field(default=None, compare=False)  # on which it was wrong
    time_s: float | None = None
    speedup: float | None = None  # over the reference
    launch: str | None = None  # in which both were timed

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if not self.ok:
            return f"wrong: {self.reason}"
        error = f"error {self.error:.1e} (limit {self.limit:.1e})" if self.error else "exact"
        lines = [f"ok: {error}, on {self.cases} set{'s' * (self.cases > 1)} of inputs"]
        if self.time_s and self.speedup:
            lines.append(
                f"time: {self.time_s * 1e6:,.1f} us, {self.speedup:.3g} times the reference's "
                f"speed ({self.launch}, cold cache)"
            )
        return "\n".join(lines + [f"flags: {', '.join(self.flags)}"] * bool(self.flags))
