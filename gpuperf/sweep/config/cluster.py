"""Where a cluster's jobs go, and when a comparison calls a row changed."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from gpuperf.core.sections import Count, Number, Section, Text, Texts
from gpuperf.sweep.config.nodes import node_list

_WORD = r"^[A-Za-z0-9][A-Za-z0-9_.,-]*$"


def _rejoined(pieces: tuple[str, ...]) -> tuple[str, ...]:
    """In a YAML list, `numpy>=2,<3` falls apart at its comma."""
    found: list[str] = []
    for piece in pieces:
        if found and piece.lstrip().startswith((*"<>=!~",)):
            found[-1] += f",{piece.lstrip()}"
        else:
            found.append(piece)
    return tuple(found)


class Slurm(Section):
    """For every target that does not say otherwise."""

    partition: Text | None = Field(None, pattern=_WORD)
    account: Text | None = Field(None, pattern=_WORD)
    wait_s: Number | None = Field(
        None, gt=0, description="Until a node whose job has not started is missing. Default: 3600"
    )


class Target(Slurm):
    """A kind of GPU or a set of libraries, which gets a run of its own. A bare name will do."""

    name: Text = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=40)
    gpu: Text | None = Field(
        None, pattern=r"^[A-Za-z0-9_.-]+$", description="Slurm's GPU type, or any. Default: name"
    )
    nodes: Annotated[str, BeforeValidator(node_list, json_schema_input_type=str | list[str])] = (
        Field("", description="A Slurm node list: every card of each node gets a run")
    )
    packages: Texts = Field((), description="pip requirements, laid over the environment")
    modules: Texts = Field((), description="Environment modules")

    @field_validator("packages", "modules")
    @classmethod
    def _no_options(cls, given: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if info.field_name == "modules":
            given = tuple(" ".join(given).replace(",", " ").split())
        else:
            given = _rejoined(given)
        for one in given:
            if not one.strip() or one.strip().startswith("-"):
                raise ValueError(
                    f"found {one!r} where a name belongs. Give options through the environment, "
                    "such as PIP_INDEX_URL or MODULEPATH"
                )
        return tuple(one.strip() for one in given)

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
