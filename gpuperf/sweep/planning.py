"""From a config and a device to jobs, each with the name of its result file."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from math import prod
from pathlib import Path

from gpuperf.backends.discovery import library_versions
from gpuperf.contenders.cuda_kernel import CudaKernel
from gpuperf.core import sources, values
from gpuperf.core.contender import Contender
from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import unknown
from gpuperf.core.job import Entry, Job
from gpuperf.core.operation import Operation
from gpuperf.core.points import Mode, Point
from gpuperf.core.timing import StoppingRule
from gpuperf.operations.registry import CEILINGS, CEILINGS_POINT
from gpuperf.sweep.config.entry import SweepEntry
from gpuperf.sweep.config.kernel import MOST_LISTED
from gpuperf.sweep.config.load import Loaded
from gpuperf.sweep.config.model import Config

MOST_VARIANTS = 1000  # of one contender, at one point
_IN_PACKAGE = f"{sources.PACKAGE}/"
_library_versions = cache(library_versions)


def plan_jobs(loaded: Loaded, device: DeviceInfo, with_ceilings: bool = True) -> list[Job]:
    """Repeats come last, so that those of one point are far apart in time."""
    config, own = loaded.config, own_contenders(loaded)
    # A point that two entries name is still one job, with one baseline.
    entries: dict[Point, dict[object, Entry]] = {}
    sustained_s: dict[Point, float] = {}
    studies: dict[Point, dict[str, None]] = {}
    names = {values.folded(study.name): study.name for study in loaded.studies}
    for sweep, placed_error in loaded.entries:
        if sweep.only_on and device.kind not in sweep.only_on:
            continue
        operation = loaded.operations[sweep.operation]
        choose = cache(partial(_choose, sweep, operation, own[operation.name], device))
        study = names.get(values.folded(sweep.study_name))
        for point in sweep.points(operation):
            studies.setdefault(point, {}).update({study: None} if study else {})
            try:
                chosen = choose(operation.baseline_at(point, device.kind))
            except ValueError as error:
                raise placed_error(f"contenders: {error}") from None
            sustained_s[point] = max(sweep.sustained_s, sustained_s.get(point, 0))
            try:
                found = _tunable(
                    [*_entries(config, sweep, operation, point, chosen, device)], point
                )
            except ValueError as error:
                raise placed_error(error) from None
            for entry in found:
                _add(entries.setdefault(point, {}), entry)

    if loaded.entries and not studies:
        raise loaded.entries[0][1](f"only_on: no entry is for this device, which is {device.kind}")

    builder = _JobBuilder(config, device)
    jobs = [
        replace(
            builder.build(
                loaded.operations[point.operation], point, [*rows.values()], sustained_s[point]
            ),
            studies=(*studies[point],),
        )
        for point, rows in entries.items()
        if studies[point]
    ]
    jobs += [
        replace(job, repeat=repeat, seed=config.seed + repeat - 1)
        for repeat in range(2, config.repeats + 1)
        for job in jobs
    ]
    if with_ceilings and device.kind == "cuda" and any(x.operation.needs_ceilings for x in jobs):
        jobs.insert(0, ceilings_job(config, device))
    return jobs


def ceilings_job(config: Config, device: DeviceInfo) -> Job:
    rates = [Entry(rate, 1, Mode("queued", "cold")) for rate in CEILINGS.contenders]
    return _JobBuilder(config, device).build(CEILINGS, CEILINGS_POINT, rates, 0)


def plan_of(job: Job, path: tuple[str, ...] = (), **more: object) -> dict[str, str]:
    """A digest of each part of what is known before it runs, by the words for that part.

    `path` is where its target finds packages.
    """
    theirs = [file for file in job.sources if not str(file).startswith(_IN_PACKAGE)]
    parts = {
        "the job": (job.point, job.repeat),
        "its contenders or modes": sorted(_identity(entry, theirs) for entry in job.entries),
        "`timing`": job.stopping,
        "`timeout_s`": job.timeout_s,
        "`sustained_s`": job.sustained_s,
        "`cpu.threads`": job.host_threads,
        "`seed`": job.seed,
        "the device or its driver": (job.device.model, job.device.driver_version),
        "a library's package": _library_versions(job.device.kind, path),
        "the code": job.source_hash,
        **{f"its {words}": part for words, part in more.items() if part},
    }
    return {words: _digest(part) for words, part in parts.items()}


def file_stem(job: Job) -> str:
    point, fingerprint = job.point, _digest(dict(job.plan) or plan_of(job))
    return f"{point.operation}/{point.dtype}-{point.shape}-{fingerprint}-r{job.repeat}"


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _identity(entry: Entry, theirs: Sequence[Path]) -> str:
    # A built-in contender is defined by the sources, a user's also by the config.
    contender = entry.contender
    declared: object = contender.name
    if contender.origin == "user" and entry.refusal:
        declared = contender.name, contender.family, contender.arithmetic  # all that its row holds
    elif contender.origin == "user":
        # Which of the job's files are its own, since a link may come to lead to another's.
        places = [place for place, file in enumerate(theirs) if file in contender.sources]
        declared = replace(contender, sources=()), places
    return repr((declared, entry.streams, entry.mode, entry.refusal))


def own_contenders(loaded: Loaded) -> dict[str, list[Contender]]:
    found: dict[str, list[Contender]] = {name: [] for name in loaded.operations}
    for index, own in enumerate(loaded.config.contenders):
        try:
            found[own.operation] += own.contenders(loaded.operations[own.operation])
        except (ValueError, OSError) as error:
            raise loaded.error("contenders", index, error) from None
    return found


def built_in_beside(operation: Operation, own_names: Iterable[str]) -> list[Contender]:
    """The operation's contenders, less those that a user's of the same name replaces."""
    theirs = set(map(values.folded, own_names))
    return [one for one in operation.contenders if values.folded(one.name) not in theirs]


def _choose(
    sweep: SweepEntry,
    operation: Operation,
    own: Sequence[Contender],
    device: DeviceInfo,
    baseline: str | None,
) -> list[Contender]:
    """The baseline first, and then the others in the order of the registry."""
    known = [*built_in_beside(operation, (c.family or c.name for c in own)), *own]
    if sweep.contenders:
        wanted = {baseline, *operation.further_baselines}.union(
            *(matching(name, known) for name in sweep.contenders)
        )
    else:
        # Where the device has no baseline it has nothing, and the rows should say so.
        wanted = {
            contender.name
            for contender in known
            if not contender.opt_in
            and (
                contender.origin == "user"
                or contender.device in (None, device.kind)
                or not baseline
            )
        }
    return sorted((c for c in known if c.name in wanted), key=lambda c: c.name != baseline)


def matching(name: str, known: Sequence[Contender]) -> set[str]:
    matches = {
        contender.name
        for contender in known
        for alias in (contender.name, contender.family, contender.step)
        if alias is not None and values.folded(alias) == values.folded(name)
    }
    if not matches:
        raise ValueError(unknown("contender", name, {c.family or c.name: 0 for c in known}))
    return matches


def _entries(
    config: Config,
    sweep: SweepEntry,
    operation: Operation,
    point: Point,
    chosen: Sequence[Contender],
    device: DeviceInfo,
) -> Iterator[Entry]:
    on_cpu = device.kind == "cpu"
    launches = ("eager",) if on_cpu else sweep.launch or operation.launches
    for contender in chosen:
        by_default = not sweep.contenders and contender.origin != "user"
        is_small = any(side < contender.least_side for _, side in point.sizes)
        if by_default and (is_small or not contender.suits(point)):
            continue
        refusal = _refusal(config, sweep, operation, point, contender, device)
        for streams in sweep.streams if contender.streamed and not on_cpu else (1,):
            for launch in ("eager",) if contender.from_python else launches:
                for cache_mode in sweep.cache:
                    yield Entry(contender, streams, Mode(launch, cache_mode), refusal)


def _tunable(entries: list[Entry], point: Point) -> list[Entry]:
    """Of a large family, only the variants that can run; if none can, the first says why."""
    families: dict[str, dict[str, bool]] = {}
    for entry in entries:
        if family := entry.contender.family:
            families.setdefault(family, {})[entry.contender.name] = not entry.refusal
    left_out: set[str] = set()
    for family, runs in families.items():
        if (count := sum(runs.values())) > MOST_VARIANTS:
            raise ValueError(
                f"{family} has {count:,} combinations of `parameters` that meet `requires` at "
                f"{point.label}; the limit is {MOST_VARIANTS:,}"
            )
        if len(runs) > MOST_LISTED:
            left_out.update([name for name in runs if not runs[name]][0 if count else 1 :])
    return [entry for entry in entries if entry.contender.name not in left_out]


def _add(rows: dict[object, Entry], entry: Entry) -> None:
    """If one sweep entry wants an contender measured, all of its modes are."""
    rows.setdefault((entry.contender_id, entry.mode), entry)
    if entry.contender.slow:
        twins = {key: row for key, row in rows.items() if row.contender_id == entry.contender_id}
        if not all(row.refusal for row in (entry, *twins.values())):
            rows.update({key: replace(row, refusal=None) for key, row in twins.items()})


def _refusal(
    config: Config,
    sweep: SweepEntry,
    operation: Operation,
    point: Point,
    contender: Contender,
    device: DeviceInfo,
) -> tuple[str, str] | None:
    if contender.device not in (None, device.kind):
        needs = "an NVIDIA GPU" if contender.device == "cuda" else "`device: cpu`"
        return "unsupported", f"it needs {needs}"
    if contender.dtypes and point.dtype not in contender.dtypes:
        fix = f"; declare `dtype: {point.dtype}` if it takes that" * (contender.origin == "user")
        return "unsupported", f"it takes {', '.join(contender.dtypes)} only{fix}"
    if not contender.suits(point):
        takes = "a batch; give" if contender.batched else "no batch; remove"
        return "unsupported", f"it takes {takes} the key `batch`"
    if contender.arithmetic == "fp8" != point.arithmetic:
        return "unsupported", "fp8 arithmetic can be checked on FP8 data only (`dtype`)"
    if reason := operation.refusal and operation.refusal(contender, point):
        return "unsupported", reason
    if isinstance(contender.prepare, CudaKernel):
        whole = {name: x for name, x in point.sizes + point.axes if isinstance(x, int)}
        if reason := contender.prepare.unmet(whole):
            return "unsupported", reason
    gflop = operation.flops(point) / 1e9 if operation.flops else 0
    if device.kind == "cpu" and gflop > config.cpu.max_gflop:
        return "skipped", f"more work than `cpu: max_gflop` allows ({config.cpu.max_gflop:g} GFLOP)"
    is_large = prod(side for _, side in point.sizes) > sweep.slow_max_size ** len(point.sizes)
    if contender.slow and not sweep.contenders and is_large:
        return "skipped", f"slow steps stop at `slow_max_size` ({sweep.slow_max_size})"
    return None


class _JobBuilder:
    """Reads and hashes each set of source files once."""

    def __init__(self, config: Config, device: DeviceInfo) -> None:
        self._config, self._device = config, device
        self._sources: dict[object, tuple[tuple[Path, ...], str]] = {}

    def build(
        self, operation: Operation, point: Point, entries: Sequence[Entry], sustained_s: float
    ) -> Job:
        config = self._config
        measured = {e.contender.name: e.contender for e in entries if not e.refusal}
        key = (operation.name, *measured)
        if key not in self._sources:
            files = _source_files(operation, measured.values(), self._device.kind)
            self._sources[key] = tuple(sorted(files)), sources.digest(files)
        return Job(
            operation=operation,
            point=point,
            entries=tuple(entries),
            device=self._device,
            stopping=StoppingRule(**vars(config.timing)),
            timeout_s=float(config.timeout_s),
            sustained_s=float(sustained_s),
            host_threads=config.cpu.threads,
            repeat=1,
            seed=config.seed,
            sources=self._sources[key][0],
            source_hash=self._sources[key][1],
        )


def _source_files(operation: Operation, contenders: Collection[Contender], kind: str) -> set[Path]:
    """The code that measures any point of an operation, and that of these contenders."""
    package = sources.PACKAGE
    roots = {
        *(package / "measuring" / f"{name}.py" for name in ("supervisor", "worker")),
        *(package / "backends").glob("*/*.cu*"),
        *operation.sources,
        *((package / "contenders").glob("*.py") if any(x.form for x in contenders) else ()),
        *(file for contender in contenders for file in contender.sources),
    }
    modules = [root for root in roots if root.suffix == ".py" and root.is_relative_to(package)]
    elsewhere = package / "backends" / ("cpu" if kind == "cuda" else "cuda")
    found = roots.union(sources.with_imports(modules))
    return {file for file in found if file.parent != elsewhere}
