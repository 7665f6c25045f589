import io
import itertools

import pandas as pd
import pypdf
import pytest
from matplotlib.text import Text

import gpuperf
from gpuperf.report import findings
from gpuperf.report.contents import Contents
from gpuperf.report.settings import ReportSettings
from gpuperf.store.runs import load_results
from gpuperf.views import canvas
from tests.helpers import ROOT, own
from tests.report.synthetic import usual, write_run

REFERENCE = ROOT / "reports/reference/results"
NAMED_ON_THE_AXES = ("sgemm_ladder", "sgemm_accuracy", "sgemm_accuracy_inputs")
WITHOUT_CONTENDERS = ("memory_phases", "batched_gemm_choice")
ENTRY = {"operation": "sgemm", "sizes": [256, 512, 768], "contenders": [1, 11]}


def drawn(contents):
    for plot in contents.plots:
        with canvas.styled(contents.style):
            figure = plot.draw()
            yield plot, figure, canvas.render(figure, ["pdf"])["pdf"]


def font_kinds(pdf):
    fonts = pypdf.PdfReader(io.BytesIO(pdf)).pages[0]["/Resources"]["/Font"]
    return {font.get_object()["/Subtype"] for font in fonts.values()}


def width_in(pdf):
    return pypdf.PdfReader(io.BytesIO(pdf)).pages[0].mediabox.width / 72


@pytest.mark.parametrize(
    ("style", "widths_in"), [("ieee", {3.5, 7.16}), ("acm", {3.34, 7.01}), ("slides", {6.4, 12.8})]
)
def test_every_figure_is_camera_ready(style, widths_in):
    found = set()
    for plot, figure, pdf in drawn(
        Contents(load_results([REFERENCE]), ReportSettings(style=style))
    ):
        found.add(round(width_in(pdf), 6))
        assert font_kinds(pdf) == {"/Type0"}
        assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 7
        ink, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.01)
        assert page.contains(ink.x0, ink.y0) and page.contains(ink.x1, ink.y1), plot.name
        assert all("(" in axes.get_xlabel() + figure.axes[0].get_ylabel() for axes in figure.axes)
        if "series" in plot.plotted and plot.name not in NAMED_ON_THE_AXES:
            assert plot.plotted.groupby("panel")["series"].nunique().max() <= 7
        for words in ("H100", "cuBLAS 1", "arithmetic", "launch", "cache", "samples", "95%"):
            assert words in plot.caption
    assert found == widths_in


def look_of(line):
    return line.get_color(), line.get_marker(), line.get_markerfacecolor()


def test_a_contender_keeps_one_look_that_greyscale_tells_apart():
    looks = {}
    for plot, figure, _ in drawn(Contents(load_results([REFERENCE]), ReportSettings())):
        if plot.name in (*WITHOUT_CONTENDERS, *NAMED_ON_THE_AXES):
            continue
        (legend,) = figure.legends
        by_label = dict(
            zip((t.get_text() for t in legend.texts), legend.legend_handles, strict=True)
        )
        for _, panel in plot.plotted.groupby("panel"):
            lines = {name: by_label[name] for name in panel["series"].unique()}
            assert len({line.get_marker() for line in lines.values()}) == len(lines)
            for name, line in lines.items():
                assert looks.setdefault(name, look_of(line)) == look_of(line), name
    assert len(looks) > 20


def test_two_runs_side_by_side(tmp_path):
    folders = [write_run(tmp_path / name, ENTRY, name=name) for name in ("old", "new")]
    view = {"name": "both", "operation": "sgemm", "panels": "run", "width": "page"}
    view |= {"filter": {"contender": [0, "double_buffer"]}, "labels": {"new": "Tuned", "y": "Rate"}}
    contents = Contents(load_results(folders), ReportSettings(figures=[view]))
    contents.plots[:] = contents.plots[-1:]
    ((plot, figure, pdf),) = drawn(contents)
    left, right = figure.axes
    assert [axes.get_title("left") for axes in figure.axes] == ["(a) old", "(b) Tuned"]
    assert width_in(pdf) == pytest.approx(7.16)
    assert left.get_position().y0 == pytest.approx(right.get_position().y0)
    assert left.get_shared_x_axes().joined(left, right)
    assert left.get_shared_y_axes().joined(left, right)
    assert left.get_ylabel() == "Rate"
    assert [[t.get_text() for t in box.texts] for box in figure.legends] == [
        ["cublas", "11 double_buffer"]
    ]
    on_page = [y for axes in figure.axes for bars in axes.containers for y in bars[0].get_ydata()]
    assert sorted(on_page) == sorted(plot.plotted["y"])


def test_a_wrong_point_breaks_its_line_and_is_marked(tmp_path):
    def fate(job, entry):
        return (
            ("wrong", "") if (job.point.m, entry.contender.step) == (512, 1) else usual(job, entry)
        )

    figure = gpuperf.figure(gpuperf.load_runs(write_run(tmp_path, ENTRY, fate=fate)), "sgemm")
    (axes,) = figure.axes
    assert list(pd.isna(axes.containers[1][0].get_ydata())) == [False, True, False]
    assert [list(line.get_xdata()) for line in axes.lines if line.get_marker() == "X"] == [[512]]
    assert "wrong or failed" in [text.get_text() for text in figure.legends[0].texts]


def test_unlike_modes_and_points_never_share_a_line(tmp_path):
    entry = ENTRY | {"cache": ["cold", "hot"], "beta": [0, 1]}
    figure = gpuperf.figure(gpuperf.load_runs(write_run(tmp_path, entry)), "sgemm", width="page")
    titles = [axes.get_title("left")[4:] for axes in figure.axes]
    assert titles == [f"beta {b}, {c} cache" for b, c in itertools.product("01", ("cold", "hot"))]


def test_lower_precision_is_named_even_under_a_users_label(tmp_path):
    entry, declared = ENTRY | {"contenders": "tf32"}, [own("tf32", arithmetic="tf32")]
    summary = gpuperf.load_runs(write_run(tmp_path, entry, contenders=declared))
    figure = gpuperf.figure(summary, "sgemm", labels={"tf32": "Ours"})
    assert figure.legends[0].texts[1].get_text() == "Ours (TF32)"
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert font_kinds(pdf.getvalue()) == {"/Type0"}


def test_a_figure_that_matches_nothing_says_what_there_is(tmp_path):
    summary = gpuperf.load_runs(write_run(tmp_path, ENTRY))
    with pytest.raises(gpuperf.UsageError, match="size: 256, 512, 768"):
        gpuperf.figure(summary, "sgemm", filter={"size": 300})
    with pytest.raises(gpuperf.UsageError, match="did you mean 'speedup'"):
        gpuperf.figure(summary, "sgemm", y="speed")


def test_a_misspelt_filter_or_label_gets_the_nearest_match(tmp_path):
    summary = gpuperf.load_runs(write_run(tmp_path, ENTRY))
    keys = {"filter": {"contender": ["cublas", "navie"], "size": range(256, 513, 256)}}
    with pytest.warns(UserWarning, match="did you mean") as caught:
        figure = gpuperf.figure(summary, "sgemm", **keys, labels={"CuBLAS": "V", "cublsa": "W"})
    assert ["'naive'" in str(caught[0].message), "'cublas'" in str(caught[1].message)] == [True] * 2
    assert figure.legends[0].texts[0].get_text() == "V"
    with pytest.raises(gpuperf.UsageError, match="two things the one name 'X'"):
        gpuperf.figure(summary, "sgemm", labels={"cublas": "X", "naive": "X"})


def test_contenders_can_be_panels_and_small_ticks_keep_their_digits(tmp_path):
    summary = gpuperf.load_runs(write_run(tmp_path, ENTRY))
    figure = gpuperf.figure(summary, "sgemm", panels="contender", y="error", width="page")
    assert len(figure.axes) == 3
    assert figure.axes[0].yaxis.get_major_formatter()(1.2e-6) == "1.2e-6"


def test_each_arithmetic_has_its_own_ceiling():
    figure = gpuperf.figure(gpuperf.load_runs(REFERENCE), "sgemm", filter={"origin": "vendor"})
    labels = [text.get_text() for text in figure.legends[0].texts]
    assert [label[-4:] for label in labels if "ceiling" in label] == ["FP32", "TF32"]


def test_odd_shapes_get_figures_of_their_own_that_fit_a_page(tmp_path):
    shapes = [f"{m}x79x19" for m in range(1, 13)]
    folder = write_run(tmp_path, {"operation": "sgemm", "sizes": [256, 512, *shapes]})
    contents = Contents(load_results([folder]), ReportSettings())
    contents.plots[:] = [plot for plot in contents.plots if "gflops" in plot.name]
    assert [plot.name[12:] for plot in contents.plots] == ["", "_shapes", "_shapes-2"]
    assert set(contents.plots[0].plotted["x"]) == {256, 512}
    assert all(figure.get_figheight() < 8.5 for _, figure, _ in drawn(contents))


def test_a_macro_never_passes_to_another_number(tmp_path):
    def macro_names(**axes):
        found = findings.find(gpuperf.load_runs(write_run(tmp_path / str(axes), ENTRY | axes)))
        return {name for _, names in findings.macros(found) for name in names.values()}

    assert "gpuperfSgemmKernelSpeedup" in macro_names()
    both = macro_names(launch=["eager", "queued"])
    assert {"gpuperfSgemmKernelEagerSpeedup", "gpuperfSgemmKernelQueuedSpeedup"} <= both
    assert "gpuperfSgemmKernelSpeedup" not in both


def test_a_compact_svg_rounds_coordinates_and_nothing_else():
    svg = b'<g>\n  <path d="M 1.23456 7 \nL -0.999999 2.5 " t="scale(0.015625)" x="3.14159"/>'
    compact = b'<g>\n<path d="M 1.23 7 L -1.00 2.5 " t="scale(0.015625)" x="3.14"/>'
    assert canvas.compact_svg(svg) == compact
