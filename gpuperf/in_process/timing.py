"""`timed=True`: the contender and the reference take turns on the timer that sweeps use."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from statistics import median
from typing import Any

from gpuperf.backends import discovery, lock
from gpuperf.backends.opening import open_device
from gpuperf.checking.calls import Operands
from gpuperf.checking.case import Case
from gpuperf.checking.reference import flattened
from gpuperf.core.device import Device
from gpuperf.core.errors import NotQueueable, Wrong
from gpuperf.core.timing import Sample, StoppingRule
from gpuperf.in_process.arguments import Form
from gpuperf.in_process.result import Result
from gpuperf.measuring.flags import sample_flags
from gpuperf.measuring.sampling import ClockWatch, Series, take_round

_opened = cache(open_device)


class _Timed:
    """One function on operands of its own."""

    def __init__(self, function: Callable[..., Any], form: Form, case: Case, is_mine: bool) -> None:
        self._case, self._operands = case, Operands.for_case(case, case.inputs)
        arguments = form.arguments(self._operands.arguments)
        self._out = self._operands.out_for(function, len(arguments)) if is_mine else {}
        self._call, self._returned = partial(function, *arguments, **self._out), None
        self._operands.arm(case.inputs)

    def issue(self) -> None:
        self._returned = self._call()

    def sample(self, device: Device, start: Callable[[], object], launch: str) -> Sample | None:
        self._returned = None
        self._operands.fill(self._case.inputs, self._operands.mutates)
        return device.timer.sample(start, launch, cold=True)

    def require_in_order(self, device: Device, arithmetic: str | None) -> None:
        """Its inputs arrive, and its answer is taken, where the two events would be."""
        library, operands, taken = self._case.subject.library, self._operands, list[Any]()

        def start() -> None:
            operands.fill(self._case.inputs)
            self.issue()

        def finish() -> None:
            taken.extend(library.copy(library.asarray(x)) for x in flattened(self._returned))

        for buffer in operands.buffers:
            buffer.memory[:] = 0
        device.timer.run_in_order(start, (), finish)
        try:
            operands.judge(self._case, operands.returned(taken, bool(self._out)), arithmetic, False)
        except Wrong:
            raise NotQueueable(
                "it works on a stream that the timed one does not wait for"
            ) from None


def with_times(
    result: Result,
    mine: Callable[..., Any],
    reference: Callable[..., Any],
    form: Form,
    case: Case,
    arithmetic: str | None,
) -> Result:
    """Both `queued` where both can be, and else `eager`."""
    library = form.library
    info = discovery.resolve(library.setting)
    library.synchronize()
    with (
        lock.exclusive(info) if info.kind == "cuda" else nullcontext(),
        library.on_default_stream(),
    ):
        device, launch = _opened(info), "queued"
        both = _Timed(mine, form, case, is_mine=True), _Timed(reference, form, case, is_mine=False)
        try:
            starts = [device.timer.launcher(one.issue, launch) for one in both]
            both[0].require_in_order(device, arithmetic)
        except NotQueueable:
            starts, launch = [one.issue for one in both], "eager"
        series, best_mhz = _sampled(device, both, starts, launch)
        if any(one.abandoned for one in series):  # It has begun to synchronise.
            series, best_mhz = _sampled(
                device, both, [one.issue for one in both], launch := "eager"
            )
    time_s, reference_s = (median(one.times_s) for one in series)
    doubts = {flag for one in series for flag in sample_flags(one.samples, best_mhz, None)}
    flags = (*sorted({*result.flags, *doubts}),)
    return replace(result, time_s=time_s, speedup=reference_s / time_s, launch=launch, flags=flags)


def _sampled(
    device: Device, both: tuple[_Timed, _Timed], starts: list[Callable[[], object]], launch: str
) -> tuple[list[Series], float]:
    pairs = zip(both, starts, strict=True)
    unfinished = series = [
        Series(partial(x.sample, device, start, launch), launch == "eager") for x, start in pairs
    ]
    watch = ClockWatch(device.timer.clock_mhz, device.telemetry.max_clock_mhz())
    while unfinished:
        unfinished = take_round(unfinished, StoppingRule(), watch)
    return series, watch.clock.best_mhz
