"""Measures points in workers, so that a crash or a hang costs one contender and no more.

The shared worker stays warm from point to point, with the built-in contenders and users' CUDA
kernels. A user's host code can change anything in its process, so each such contender gets a worker
of its own at each point.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gpuperf.backends import lock
from gpuperf.core import fingerprints, sources
from gpuperf.core.dependencies import Dependencies
from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError
from gpuperf.core.job import Job, Measurement, Outcome
from gpuperf.measuring import printed, scheduler
from gpuperf.measuring.process import Worker
from gpuperf.measuring.sampling import Clock
from gpuperf.measuring.status import ContenderId


class _Again(Exception):
    """A worker has died with blameless contenders in it. Ratios need all to be timed together."""


@dataclass
class _Share:
    """A worker's share of one attempt at a point."""

    worker: Worker
    job: Job
    contender_ids: set[ContenderId]
    is_shared: bool
    dropped: dict[ContenderId, tuple[str, str]]
    on_poll: Callable[[], None]
    said: dict[str, Any] = field(default_factory=dict)
    present: bool = True

    def step(self, name: str, *arguments: Any) -> Any:
        if not self.present:
            return None
        for kind, content in self.worker.ask((name, arguments), self.job.timeout_s, self.on_poll):
            self.said[kind] = content
            if kind == "dropped":
                self.dropped[content[0]] = content[1:]
        if "done" not in self.said:
            self._after_death()
        elif not self.is_shared and self.contender_ids <= self.dropped.keys():
            self.leave()
        elif not self.is_shared:
            if name == "open":  # It has been imported and called by now.
                self.worker.find_children()
            self.worker.pause()
        return self.said.pop("done", None)

    def leave(self) -> None:
        self.present = False
        self.worker.end()

    def _after_death(self) -> None:
        self.leave()
        cause, lost = self.worker.cause_of_death(self.job.timeout_s), self.contender_ids
        if "fault" in self.said:
            cause = self.said["fault"]
            lost = {entry.contender_id for entry in self.job.entries} if self.is_shared else lost
        elif "environment" not in self.said:
            self.said.setdefault("unusable", cause)
            raise _Again
        elif blamed := self.worker.status.blamed():
            lost = {blamed}
        else:
            cause = f"preparing the point failed: {cause}"
        for contender_id in lost:
            self.dropped.setdefault(contender_id, ("failed", printed.reason(cause)))
        if self.contender_ids - self.dropped.keys() or lost - self.contender_ids:
            raise _Again


class Supervisor:
    """Holds a device from its first point on. `on_poll` may raise, to give up."""

    def __init__(self, on_poll: Callable[[], None] = lambda: None) -> None:
        self._on_poll = on_poll
        self._lock = ExitStack()
        self._held: DeviceInfo | None = None
        self._shared: Worker | None = None
        self._shared_is_for: object = None
        self._spares: dict[tuple[str, int], Worker] = {}
        self._clock_mhz = 0.0
        self.used: list[Dependencies] = []  # by each point since it last rested
        self._one_process = False  # The device has taken no second one at this point.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Leave the device. Another point would take it again."""
        for worker in filter(None, (self._shared, *self._spares.values())):
            worker.end()
        self._lock.close()
        self._held, self._shared, self._spares = None, None, {}

    def rest(self, job: Job) -> None:
        """Free the device for others, and get ready for a point like this one."""
        self._lock.close()
        self._held, self._clock_mhz, self.used = None, 0.0, []
        if (key := (job.device.kind, job.host_threads)) not in self._spares:
            self._spares[key] = Worker(*key)

    def measure(self, job: Job) -> Measurement:
        """Every entry gets an outcome. Raises UsageError if the device itself cannot be used."""
        shared, measurement = self._shared, self._measure(job)
        is_short = any(x.status == "skipped" and not x.entry.refusal for x in measurement.outcomes)
        if is_short and shared and shared is self._shared:
            # The handles and kernels of earlier points can take gigabytes.
            shared.end()
            return self._measure(job)
        return measurement

    def _measure(self, job: Job) -> Measurement:
        measurement, self._one_process = Measurement(job.device), False
        self.used.append(measurement.used)
        for file in (x.absolute() for x in job.sources if not x.is_relative_to(sources.PACKAGE)):
            measurement.used.add("file", str(file), fingerprints.of_file(str(file)))
        dropped = {entry.contender_id: entry.refusal for entry in job.entries if entry.refusal}
        while entries := tuple(e for e in job.entries if e.contender_id not in dropped):
            if self._held not in (devices := (job.device, *job.alternatives)):
                self._lock.close()
                self._held = self._lock.enter_context(lock.exclusive(*devices))
            measurement.device = self._held
            if self._attempt(
                replace(job, entries=entries, device=self._held), dropped, measurement
            ):
                break
        measurement.outcomes += [
            Outcome(e, *dropped[e.contender_id]) for e in job.entries if e.contender_id in dropped
        ]
        order = list(dict.fromkeys(entry.contender_id for entry in job.entries))
        measurement.outcomes.sort(key=lambda outcome: order.index(outcome.entry.contender_id))
        return measurement

    def _attempt(
        self, job: Job, dropped: dict[ContenderId, tuple[str, str]], measurement: Measurement
    ) -> bool:
        """Says whether it came to an end. If not, the next has fewer contenders or workers."""
        apart = [] if self._one_process else [{contender_id} for contender_id in job.hosted]
        ours = {entry.contender_id for entry in job.entries}.difference(*apart)
        shares = [_Share(self._shared_for(job), job, ours, True, dropped, self._on_poll)]
        shares += [_Share(self._worker(job), job, x, False, dropped, self._on_poll) for x in apart]
        shared, is_clean = shares[0], False
        kernels = (x.contender for x in job.entries if not x.contender.has_host_code)
        shared.worker.journal.leave_out(x for one in kernels for x in one.sources)
        try:
            for share in shares:
                share.step("begin", job, share.contender_ids)
            measurement.outcomes, clock = scheduler.measure_point(shares, Clock(self._clock_mhz))
            self._clock_mhz = clock.expected_mhz
            if shared.present and ours.isdisjoint(job.hosted):
                said = shared.worker.ask(("clear", ()), job.timeout_s, self._on_poll)
                is_clean = "done" in dict(said)
        except _Again:
            if cause := shared.said.get("unusable"):
                raise UsageError(
                    f"The {job.device.name} cannot be used: {cause}\n`gpuperf doctor` says what "
                    "is missing. To measure the CPU instead, set `device: cpu`."
                ) from None
            for cause in filter(None, (share.said.get("unusable") for share in shares)):
                self._one_process = True
                measurement.log += f"All contenders share one process, since a second got {cause}\n"
            measurement.outcomes = []
            return False
        finally:
            for share in shares[1:] if is_clean else shares:
                share.leave()
            _keep_what_was_said(shares, measurement)
        return True

    def _shared_for(self, job: Job) -> Worker:
        """Each repeat has its own, since processes differ; so has each operation or problem."""
        theirs = job.operation.origin == "user" and sources.digest(job.operation.sources)
        problem = job.operation.is_folder and job.point.problem
        wanted = job.device, job.host_threads, job.repeat, theirs, problem
        is_fit = self._shared and self._shared.alive and self._shared_is_for == wanted
        if not self._shared or not is_fit or self._shared.journal.is_outdated():
            if self._shared:
                self._shared.end()
            self._shared, self._shared_is_for = self._worker(job), wanted
        return self._shared

    def _worker(self, job: Job) -> Worker:
        key = job.device.kind, job.host_threads
        return self._spares.pop(key, None) or Worker(*key)


def _keep_what_was_said(shares: list[_Share], measurement: Measurement) -> None:
    for share in reversed(shares):
        environment = share.said.get("environment", {})
        if share.is_shared:
            measurement.environment |= environment
            for name, _ in share.contender_ids:  # An earlier attempt may have had it apart.
                measurement.own_libraries.pop(name, None)
        elif environment:
            measurement.own_libraries |= {
                x: environment["libraries"] for x, _ in share.contender_ids
            }
        measurement.traffic_bytes = share.said.get("traffic_bytes", measurement.traffic_bytes)
    for share in shares:
        measurement.log += str(share.worker.log)
        share.worker.log = printed.Log()
        share.worker.journal.add_to(measurement.used)
    measurement.fault = shares[0].said.get("fault", "")
