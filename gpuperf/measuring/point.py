"""One point in one process: check its contenders, time them in turns, and check them again."""

import secrets
import sys
from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median
from typing import Any

from gpuperf.contenders.cuda_kernel import CudaKernel
from gpuperf.core.contender import Call
from gpuperf.core.device import Device
from gpuperf.core.errors import NotQueueable, Skipped, Trespass, Unsupported, Wrong
from gpuperf.core.job import Entry, Job, Outcome
from gpuperf.core.points import Mode
from gpuperf.core.solver import FRESH, MAIN, Finding, Solver
from gpuperf.core.timing import Sample
from gpuperf.measuring import printed
from gpuperf.measuring.channel import SETUP_TIMEOUT_S, Channel, ContenderId
from gpuperf.measuring.dump import Dump
from gpuperf.measuring.flags import sample_flags
from gpuperf.measuring.sampling import Clock, ClockWatch, Series, race, take_round
from gpuperf.measuring.sustained import sustain

OUTRUN = "outrun"
_TRACED_SAMPLES = 5
_TORCH_SETUP_S = 600.0  # torch.compile and load_inline can take minutes.
_VARIED_FOOTPRINT = 1.4  # A second case is held beside the loaded one.


@dataclass
class _Lane:
    """An entry that is ready to be timed."""

    outcome: Outcome
    solver: Solver
    start: Call
    captured: object = None  # what the call in its graph returned
    series: Series = field(init=False)

    @property
    def entry(self) -> Entry:
        return self.outcome.entry

    def expect_call(self) -> None:
        """Also frees the arrays that the last call returned, outside the timed region."""
        self.solver.returned = self.captured


def _no_room(error: MemoryError) -> Skipped:
    return Skipped(f"no room for it: {error}")


@contextmanager
def _after_its_checks(call: str) -> Iterator[None]:
    try:
        yield
    except Wrong as fault:
        raise fault.preceded_by(f"it passed its checks, but {call} did not: ") from None


class PointMeasurement:
    """Some contenders of a job, or all. The scheduler calls its public methods, in their order."""

    present = True

    def __init__(
        self,
        job: Job,
        device: Device,
        channel: Channel,
        contender_ids: Set[ContenderId] | None = None,
    ) -> None:
        self.job, self.device, self.channel = job, device, channel
        self.entries = [
            e for e in job.entries if contender_ids is None or e.contender_id in contender_ids
        ]
        self.timer = device.timer
        self.solvers: dict[ContenderId, Solver] = {}
        self.findings: dict[ContenderId, Finding] = {}
        self._watched = {entry.contender_id for entry in job.entries if entry.contender.watched}
        # These get new values for each timed call. The vendor's are timed on data like the user's.
        vendors = {
            entry.contender_id for entry in job.entries if entry.contender.origin == "vendor"
        }
        self._varied = self._watched and self._watched | vendors
        self._case = MAIN
        self._met: set[ContenderId] = set()  # who has had the loaded case's own values
        self._lanes: dict[tuple[ContenderId, Mode], _Lane] = {}
        self._unqueued: list[Outcome] = []  # which have an eager row anyway
        self._unfinished: list[Series] = []
        self._was_shared = False
        self._dump = Dump(job, device)

    def step(self, name: str, *arguments: Any) -> Any:
        return getattr(self, name)(*arguments)

    def open(self, baseline_cannot: set[str]) -> tuple[set[str], list[Mode]]:
        """Every check before timing.

        Takes and returns the launches in which the baseline cannot be timed, and returns the modes
        in which another contender cannot.
        """
        try:
            self._build()
        except (Skipped, Unsupported, MemoryError) as error:
            refusal = _no_room(error) if isinstance(error, MemoryError) else error
            for contender_id in {entry.contender_id for entry in self.entries}:
                self.channel.drop(contender_id, refusal.status, str(refusal))
            return baseline_cannot, []
        self._bind()
        first_faults = self._first_calls()
        self._check_all()
        needing_partners = self._open_lanes(baseline_cannot)
        for case in self.problem.probes:
            if any(solver.takes(case) for solver in self.solvers.values()):
                self._load(case)
                self._check_all()
        for contender_id in first_faults.keys() - self.channel.dropped:
            self.channel.drop(contender_id, Wrong.status, first_faults[contender_id])
        if self._case != MAIN:
            self._load(MAIN)
        if self.channel.dropped:  # This may be the worker's last step.
            self._send_environment()
        return baseline_cannot, needing_partners

    def ready(self, needing_partners: list[Mode], processes: int) -> None:
        """`processes` are all that this point has on the device."""
        for baseline in (e for e in self.entries if e.contender.name == self.job.baseline):
            if (
                baseline.mode in needing_partners
                and baseline.contender_id not in self.channel.dropped
            ):
                why = "the baseline for contenders that cannot be queued"
                if lane := self._add_eager(baseline, why):
                    lane.outcome.partner = True
        for lane in self._alive():
            lane.solver.reset()
            self._met.add(lane.entry.contender_id)
            is_host_timed = lane.entry.mode.launch == "eager"
            lane.series = Series(partial(self._sample, lane, lane.start), is_host_timed)
            if lane.solver.traced is None:
                lane.series.on_kept = partial(self._keep_trace, lane)
            self._unfinished.append(lane.series)
        self._was_shared = bool(self.device.telemetry.shared(processes))
        self._rated_mhz = self.device.telemetry.max_clock_mhz()
        self.device.synchronize()

    def search(self, clock: Clock) -> Clock:
        """Race each family's variants. The winner begins again, so as not to keep its luck."""
        families: dict[tuple[str, Mode], list[_Lane]] = {}
        for lane in self._alive():
            if family := lane.entry.contender.family:
                families.setdefault((family, lane.entry.mode), []).append(lane)
        for lanes in (lanes for lanes in families.values() if len(lanes) > 1):
            watch = ClockWatch(self.timer.clock_mhz, self._rated_mhz, clock=clock)
            winner = race([lane.series for lane in lanes], self.job.stopping, watch)
            for lane in lanes:
                self._unfinished.remove(lane.series)
                if lane.series is winner:
                    lane.series = Series(winner.take, winner.is_host_timed)
                    self._unfinished.append(lane.series)
                else:
                    lane.outcome.flags.append(OUTRUN)
        return clock

    def round(self, clock: Clock) -> tuple[Clock, bool]:
        """Also says whether it needs another."""
        watch = ClockWatch(self.timer.clock_mhz, self._rated_mhz, clock=clock)
        self._unfinished = take_round(self._unfinished, self.job.stopping, watch)
        return clock, bool(self._unfinished)

    def close(self, clock: Clock, processes: int) -> tuple[list[Outcome], Clock]:
        """The outcomes of the contenders that were not dropped on the way."""
        telemetry = self.device.telemetry
        watch = ClockWatch(self.timer.clock_mhz, self._rated_mhz, clock=clock)
        shared = self._was_shared or telemetry.shared(processes)
        doubts = {"shared-gpu": shared, "throttled": telemetry.slowed()}
        for lane in self._alive():
            if lane.series.abandoned:
                reason = "it began to synchronise during timing; measure it with `launch: eager`"
                self.channel.drop(lane.entry.contender_id, "failed", reason)
                continue
            self._conclude(lane, clock, [flag for flag, raised in doubts.items() if raised])
            with self._attempt(lane.entry.contender_id):
                self._trace_apart(lane)
                if self.job.sustained_s and OUTRUN not in lane.outcome.flags:
                    watch.wait()
                    self._sustain(lane)
        if any(self._alive()):
            self._load(FRESH)
        for lane in self._alive():
            with self._attempt(lane.entry.contender_id):
                lane.expect_call()
                self._check(lane.entry.contender_id, lane.start)
        self._send_environment()
        outcomes = [lane.outcome for lane in self._lanes.values()] + self._unqueued
        return [
            one for one in outcomes if one.entry.contender_id not in self.channel.dropped
        ], clock

    def _send_environment(self) -> None:
        """Again, now that the contenders have loaded their libraries."""
        self.channel.blame(None)
        self.channel.send("environment", self.device.environment())

    def _build(self) -> None:
        job, operation = self.job, self.job.operation
        needed = operation.footprint_bytes(job.point) if operation.footprint_bytes else 0
        needed *= _VARIED_FOOTPRINT if self._varied else 1
        needs = f"needs {needed / 2**30:.1f} GiB of memory with its check"
        if (total := job.device.memory_bytes) and needed > total:
            raise Unsupported(f"{needs}; the card has {total / 2**30:.1f} GiB")
        if needed > (free := self.device.free_bytes()):
            raise Skipped(f"{needs}; {free / 2**30:.1f} GiB is free")
        if operation.warm_up:
            operation.warm_up(self.device, job.point, [entry.contender for entry in self.entries])
        self._compile_ahead()
        assert operation.problem, "the registry completes every operation"
        self.problem = operation.problem(self.device, job.point, job.seed)
        self._load(MAIN)
        self.channel.send("traffic_bytes", self.problem.traffic_bytes)

    def _compile_ahead(self) -> None:
        users = (entry.contender.prepare for entry in self.entries if entry.contender.watched)
        kernels = dict.fromkeys(one for one in users if isinstance(one, CudaKernel))
        if len(kernels) > 1:
            device: Any = self.device
            device.card.compile_ahead((one.sources()[0] for one in kernels), apart=True)

    def _load(self, case: str) -> None:
        self.channel.blame(None)
        self._case, self._met = case, set()
        with self.channel.deadline(max(SETUP_TIMEOUT_S, 16 * self.job.timeout_s)):
            self.problem.load(case)

    def _alive(self) -> Iterator[_Lane]:
        return (x for x in self._lanes.values() if x.entry.contender_id not in self.channel.dropped)

    @contextmanager
    def _attempt(self, contender_id: ContenderId) -> Iterator[None]:
        with self.channel.attempt(contender_id):
            if solver := self.solvers.get(contender_id):
                solver.activate()
            try:
                yield
            except Wrong as fault:
                self._dump.save(contender_id[0], fault)
                raise
            except MemoryError as error:
                if contender_id in self._watched:
                    raise  # A user's code may have asked for any amount.
                raise _no_room(error) from None
            except Exception as error:
                if self.problem.note:
                    error.add_note(self.problem.note)
                raise
            finally:
                self.device.reclaim()

    def _call(self, start: Call) -> None:
        with self.channel.deadline():
            start()
            self.device.reclaim()
            self.device.synchronize()

    def _bind(self) -> None:
        warnings: dict[str, str] = {}  # Variants repeat each other's.
        limit_s = _TORCH_SETUP_S if self.job.operation.arrays == "torch" else SETUP_TIMEOUT_S
        for contender_id, entry in {entry.contender_id: entry for entry in self.entries}.items():
            with self._attempt(contender_id), self.channel.deadline(limit_s):
                self.solvers[contender_id] = self.problem.bind(entry.contender, entry.streams)
                if entry.contender.origin == "user" and (built := self.solvers[contender_id].built):
                    warnings.setdefault(built.warnings, entry.contender.name)
        for text, name in warnings.items():
            if text:
                print(f"Compiling {name}:\n{text}", file=sys.stderr)

    def _arm(self, contender_id: ContenderId) -> None:
        """A user's code never gets the same values twice: its own memory may hold that answer.

        Nor can it foresee them, as it could from the config's seed.
        """
        is_repeat = contender_id in self._varied and contender_id in self._met
        self._met.add(contender_id)
        self.solvers[contender_id].arm(1 + secrets.randbits(48) if is_repeat else 0)
        self.solvers[contender_id].activate()

    def _check(self, contender_id: ContenderId, start: Call) -> Finding:
        def run() -> None:
            self.device.synchronize()
            self._call(start)

        self._arm(contender_id)
        run()
        self.solvers[contender_id].inspect()
        return self.solvers[contender_id].judge(run)

    def _check_all(self) -> None:
        for contender_id, solver in self.solvers.items():
            if contender_id not in self.channel.dropped and solver.takes(self._case):
                with self._attempt(contender_id):
                    found = self._check(contender_id, solver.issue)
                    first = self.findings.setdefault(contender_id, found)
                    self.findings[contender_id] = replace(
                        first, flags=(*{*first.flags, *found.flags},)
                    )

    def _first_calls(self) -> dict[ContenderId, str]:
        """The faults of users' very first calls. They count last, as other checks say more."""
        faults: dict[ContenderId, str] = {}
        first_callers = sorted((self._watched & self.solvers.keys()) - self.channel.dropped)
        if not (first_callers and self.problem.first_case):
            return faults
        self._load(self.problem.first_case)
        for contender_id in (one for one in first_callers if self.solvers[one].takes(self._case)):
            with self._attempt(contender_id):
                self._arm(contender_id)
                self.device.synchronize()
                self._call(self.solvers[contender_id].issue)
                try:
                    self.solvers[contender_id].judge(None)
                except Trespass:
                    raise
                except Wrong as fault:
                    self._dump.save(contender_id[0], fault)
                    faults[contender_id] = (
                        "its first call is wrong and later ones are right, as when an autotuner "
                        f"repeats a launch that adds to its output: {fault}"
                    )
        self._load(MAIN)
        return faults

    def _open_lanes(self, baseline_cannot: set[str]) -> list[Mode]:
        needing_partners: list[Mode] = []
        # Planning puts the baseline first.
        for entry in self.entries:
            if entry.contender_id in self.channel.dropped:
                continue
            if entry.contender.from_python:
                modes = (other.mode for other in self.job.entries)
                needing_partners += [mode for mode in modes if mode.cache == entry.mode.cache]
            with self._attempt(entry.contender_id):
                try:
                    if entry.mode.launch in baseline_cannot:
                        raise NotQueueable("the baseline cannot be")
                    self._lanes[entry.contender_id, entry.mode] = self._open_lane(entry)
                except NotQueueable as cause:
                    why = printed.reason(f"not timed in {entry.mode.launch} mode: {cause}")
                    if lane := self._add_eager(entry, why):
                        lane.outcome.flags.append("not-queued")
                    else:
                        self._unqueued.append(Outcome(entry, "unsupported", why))
                    if entry.contender.name == self.job.baseline:
                        baseline_cannot.add(entry.mode.launch)
                    else:
                        needing_partners.append(entry.mode)
        return needing_partners

    def _add_eager(self, entry: Entry, reason: str) -> _Lane | None:
        """Unless there is such a row already, or will be."""
        eager = replace(entry, mode=replace(entry.mode, launch="eager"))
        key = (entry.contender_id, eager.mode)
        if key in self._lanes or key in ((one.contender_id, one.mode) for one in self.entries):
            return None
        solver = self.solvers[entry.contender_id]
        self._lanes[key] = _Lane(Outcome(eager, reason=reason), solver, solver.issue)
        return self._lanes[key]

    def _open_lane(self, entry: Entry) -> _Lane:
        solver, launch = self.solvers[entry.contender_id], entry.mode.launch
        if launch == "eager":
            return _Lane(Outcome(entry), solver, solver.issue)
        solver.reset()
        solver.activate()
        # Several calls, and as long again behind a gate that waits in vain.
        with self.channel.deadline(16 * self.job.timeout_s):
            start = self.timer.launcher(solver.issue, launch)
        self.device.reclaim()
        lane = _Lane(Outcome(entry), solver, start, solver.returned if launch == "graph" else None)
        if not entry.contender.watched:
            return lane
        in_order = partial(self.timer.run_in_order, start, solver.operands, solver.collect)
        try:
            self._check(entry.contender_id, in_order)
        except Trespass:
            raise
        except Wrong:
            # A plain call was right, so some work falls outside the two events.
            raise NotQueueable(
                "it works on a stream that the timed one does not wait for"
            ) from None
        return lane

    def _sample(self, lane: _Lane, start: Call) -> Sample | None:
        mode, sample = lane.entry.mode, None
        if lane.entry.contender_id in self.channel.dropped:
            return None
        with self._attempt(lane.entry.contender_id):
            if mode.cache == "hot":
                lane.solver.restore()
                self._call(start)
            lane.expect_call()
            if is_varied := lane.entry.contender_id in self._varied:
                self._arm(lane.entry.contender_id)
            else:
                lane.solver.restore()
            with self.channel.deadline():
                sample = self.timer.sample(start, mode.launch, cold=mode.cache == "cold")
            with _after_its_checks("a timed call"):
                if is_varied:
                    lane.solver.inspect()
                    lane.solver.judge(None)
                else:
                    lane.solver.audit()
                    lane.solver.settle()
        return sample

    def _keep_trace(self, lane: _Lane) -> None:
        for name, value in lane.solver.trace().items():
            lane.outcome.details.setdefault(name, []).append(value)

    def _conclude(self, lane: _Lane, clock: Clock, doubts: list[str]) -> None:
        outcome, contender, point = lane.outcome, lane.entry.contender, self.job.point
        finding = self.findings[lane.entry.contender_id]
        peak = self.device.peak_flops(contender.arithmetic or point.arithmetic)
        flops = self.job.operation.flops
        executed = flops(point) * contender.executed_share if flops else 0
        outcome.samples, outcome.error = lane.series.samples, finding.error
        outcome.details |= {name: [value] for name, value in finding.details.items()}
        if built := lane.solver.built:
            outcome.details |= {name: [value] for name, value in built.resources.items()}
            outcome.compiler, outcome.occupancy_limit = built.compiler, built.occupancy_limit
            outcome.flags += ["slow-compiler"] * built.is_slow
        measured = sample_flags(outcome.samples, clock.best_mhz, executed / peak if peak else None)
        outcome.flags = sorted({*outcome.flags, *finding.flags, *measured, *doubts})

    def _trace_apart(self, lane: _Lane) -> None:
        if lane.solver.traced is None:
            return
        try:
            with self.channel.deadline(16 * self.job.timeout_s):
                start = self.timer.launcher(lane.solver.traced, lane.entry.mode.launch)
        except NotQueueable:
            return  # The extra events no longer fit in the queue; the time itself stands.
        for _ in range(_TRACED_SAMPLES):
            if self._sample(lane, start):
                self._keep_trace(lane)

    def _sustain(self, lane: _Lane) -> None:
        def run_calls(count: int) -> None:
            with self.channel.deadline(SETUP_TIMEOUT_S), _after_its_checks("a sustained call"):
                for _ in range(count):
                    lane.solver.restore()
                    lane.start()
                    lane.solver.audit()
                self.device.synchronize()
                lane.solver.settle()

        call_s = median(lane.series.times_s)
        found = sustain(run_calls, call_s, self.job.sustained_s, self.device.telemetry)
        lane.outcome.details |= {name: [value] for name, value in found.items()}
