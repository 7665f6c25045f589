"""The whole config."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from gpuperf.core import values
from gpuperf.core.sections import Count, Integer, Number, Section, Text, Texts, one_or_list
from gpuperf.core.timing import StoppingRule
from gpuperf.core.values import MAX_JOBS
from gpuperf.report.settings import ReportSettings
from gpuperf.sweep.config.cluster import Compare, Slurm, Target
from gpuperf.sweep.config.entry import SweepEntry
from gpuperf.sweep.config.own import OwnContender


class Timing(Section):
    """When the sampling of one row stops."""

    precision: Number = Field(StoppingRule.precision, gt=0, lt=1)
    min_samples: Count = Field(StoppingRule.min_samples, ge=3, le=10_000)
    budget_s: Number = Field(StoppingRule.budget_s, gt=0)
    limit_s: Number = Field(StoppingRule.limit_s, gt=0)


class Cpu(Section):
    """The host's BLAS and LAPACK."""

    max_gflop: Number = Field(2.5, gt=0, description="On the CPU, larger points are skipped")
    threads: Count = 1


class Naming(Section):
    """All that it takes to find a stored run."""

    run: Text = Field("auto", description="Folder name; {device} is the device's short name")

    @field_validator("run")
    @classmethod
    def _folder_name(cls, run: str) -> str:
        if values.folded(run) == "auto":
            return "auto"
        if not re.fullmatch(r"\w([\w.+ -]{0,78}[\w+-])?", run.replace("{device}", "x")):
            raise ValueError(
                f"found {run!r}, but it names a folder: use up to 80 letters, digits, "
                "spaces and . _ + -, beginning and ending with a letter or digit"
            )
        return run


class Choosing(Section):
    """All that it takes to choose among a stored run's studies."""

    studies: Texts = Field((), description="Measure and report only these. Default: all")

    @field_validator("studies")
    @classmethod
    def _apart(cls, studies: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name.strip() for given in studies for name in given.split(",") if name.strip())


class Config(Choosing, Naming):
    """A gpuperf sweep."""

    device: Text = Field(
        "auto", description="auto, cpu, cuda, cuda:N, cuda:N,M, cuda:all or cuda:each"
    )
    repeats: Count = Field(1, description="Independent jobs for each point")
    timeout_s: Number = Field(120, gt=0, le=1e6, description="For one call of a contender")
    seed: Integer = Field(0, ge=0, lt=2**32)
    retry: bool = Field(False, description="Measure points with a failed row again")
    timing: Timing = Timing()
    cpu: Cpu = Cpu()
    operations: Texts = Field((), description="Python files that define operations of your own")
    sweep: Annotated[tuple[SweepEntry, ...], one_or_list(SweepEntry)]
    add_to_sweep: Annotated[tuple[SweepEntry, ...], one_or_list(SweepEntry)] = Field(
        (), description="More entries, after those of `sweep`"
    )
    contenders: Annotated[tuple[OwnContender, ...], one_or_list(OwnContender)] = ()
    report: ReportSettings = ReportSettings()
    slurm: Slurm = Slurm()
    targets: Annotated[
        tuple[Target, ...],
        BeforeValidator(values.as_list, json_schema_input_type=list[str | Target] | str),
    ] = ()
    compare: Compare = Compare()

    @field_validator("device")
    @classmethod
    def _device_setting(cls, device: str) -> str:
        if re.fullmatch(
            r"cuda:\d+(,\d+)*", setting := re.sub("^gpu", "cuda", device.lower().replace(" ", ""))
        ):
            return setting
        return values.pick(
            "device", setting, ("auto", "cpu", "cuda", "cuda:1", "cuda:all", "cuda:each")
        )

    @field_validator("sweep", "add_to_sweep", mode="wrap")
    @classmethod
    def _few_sizes(cls, sweep: object, validate: Callable[[object], object]) -> object:
        """Over all entries, before any of their ranges is expanded."""
        entries = (entry for entry in values.as_list(sweep) if isinstance(entry, Mapping))
        given = (one[key] for one in entries for key in one if values.folded(key) == "sizes")
        values.require_few_sizes(item for sizes in given for item in values.as_list(sizes))
        return validate(sweep)

    @field_validator("sweep")
    @classmethod
    def _not_empty(cls, sweep: tuple[SweepEntry, ...]) -> tuple[SweepEntry, ...]:
        if not sweep:
            raise ValueError("it is empty; add an entry such as {operation: sgemm, sizes: [256]}")
        return sweep

    @field_validator("contenders")
    @classmethod
    def _distinct(cls, contenders: tuple[OwnContender, ...]) -> tuple[OwnContender, ...]:
        names = [(own.operation, values.folded(own.name)) for own in contenders]
        for own, name in zip(contenders, names, strict=True):
            if names.count(name) > 1:
                raise ValueError(f"two are named {own.name!r}; rename one")
        return contenders

    @field_validator("targets")
    @classmethod
    def _distinct_targets(cls, targets: tuple[Target, ...]) -> tuple[Target, ...]:
        if (twice := values.repeated(target.name for target in targets)) is not None:
            raise ValueError(f"two are named {twice!r}; rename one")
        return targets

    @model_validator(mode="after")
    def _within_the_limit(self, info: ValidationInfo) -> Self:
        known, entries = info.context or {}, (*self.sweep, *self.add_to_sweep)
        jobs = self.repeats * sum(one.point_count(known[one.operation]) for one in entries)
        if (jobs := jobs * max(1, len(self.targets))) > MAX_JOBS:
            raise ValueError(
                f"sweep: it has {jobs:,} jobs, and the limit is {MAX_JOBS:,}; "
                "use fewer sizes, axis values or repeats"
            )
        return self
