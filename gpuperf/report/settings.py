"""The `report` section: the page style, and a user's own figures and tables."""

from typing import Annotated

from pydantic import field_validator

from gpuperf.core import sections, values
from gpuperf.core.sections import Section, choice
from gpuperf.core.view import FigureView, View

STYLES = ("ieee", "acm", "slides")


class ReportSettings(Section):
    """Changing these never measures anything."""

    style: Annotated[str, choice("style", STYLES)] = "ieee"
    figures: Annotated[tuple[FigureView, ...], sections.one_or_list(FigureView)] = ()
    tables: Annotated[tuple[View, ...], sections.one_or_list(View)] = ()

    @field_validator("figures", "tables")
    @classmethod
    def _distinct_names(cls, views: tuple[View, ...]) -> tuple[View, ...]:
        if (twice := values.repeated(view.name for view in views)) is not None:
            raise ValueError(f"two have the name {twice!r}; rename one")
        return views
