"""Where a cluster's jobs go, and when a comparison calls a row changed."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationInfo, model_validator

from gpuperf.core.sections import Count, Number, Section, Text

_WORD = r"^[A-Za-z0-9][A-Za-z0-9_.,-]*$"


class Slurm(Section):
    """For every target that does not say otherwise."""

    partition: Text | None = Field(None, pattern=_WORD)
    account: Text | None = Field(None, pattern=_WORD)


class Target(Slurm):
    """A kind of GPU on the cluster, which gets a run of its own. A bare name will do."""

    name: Text = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=40)
    gpu: Text | None = Field(
        None, pattern=r"^[A-Za-z0-9_.-]+$", description="Slurm's GPU type, or any. Default: name"
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any, info: ValidationInfo) -> Any:
        return cls.with_known_keys(
            given if isinstance(given, Mapping) else {"name": given}, info.context
        )


class Compare(Section):
    """A row has changed if the whole interval of its ratio lies beyond the threshold."""

    threshold: Number = Field(0.01, gt=0, lt=1)
    host_threshold: Number = Field(0.10, gt=0, lt=1, description="For eager rows")
    window: Count = Field(7, description="Nights that a nightly run is compared with")
