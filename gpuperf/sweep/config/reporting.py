"""A config's `report` section, for results that are stored already."""

from collections.abc import Sequence

from gpuperf.report.operations import columns_by_operation
from gpuperf.report.settings import ReportSettings
from gpuperf.store.runs import Results
from gpuperf.sweep.config.load import Layer, section


def report_settings(results: Results, layers: Sequence[Layer]) -> ReportSettings:
    """The operations that it may name are the results' own, so no user's file is read."""
    return section(layers, "report", ReportSettings, columns_by_operation(results))
