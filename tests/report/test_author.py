"""What an author can ask of figures, tables and macros, on synthetic times."""

import re

import pandas as pd
import pytest
from pydantic import ValidationError

import gpuperf
from gpuperf.core.view import CORNERS
from gpuperf.report import drawn
from gpuperf.report.build import build_report
from gpuperf.report.contents import Contents
from gpuperf.report.measures import Measure
from gpuperf.report.settings import ReportSettings
from gpuperf.store.runs import load_results
from tests.helpers import own
from tests.report.looking import (
    column,
    contents_of,
    flaws,
    lines,
    plot_of,
    table_of,
    tables_of,
    texts,
)
from tests.report.synthetic import write_run

ENTRY = {"operation": "sgemm", "sizes": [256, 1024], "contenders": [1, 11, "split_fp16"]}
TIMES_MS = {"cublas": (2, 4), "naive": (8, 64), "double_buffer": (4, 2), "split_fp16": (1, 4)}


def fate(job, entry):
    time_s = 1e-3 * TIMES_MS[entry.contender.name][job.point.m == 1024]
    return {"time_s": time_s, "details": {"registers": [32.0]} if entry.contender.step else {}}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return load_results([write_run(tmp_path_factory.mktemp("run"), ENTRY, fate=fate, name="old")])


@pytest.fixture(scope="module")
def summary(results):
    return Contents(results, ReportSettings()).summary


def own_table(results, **keys):
    settings = ReportSettings(tables={"name": "t", "operation": "sgemm", **keys})
    return table_of(Contents(results, settings), "t")


def test_labels_and_colours_hold_everywhere_exactly_as_given(results, tmp_path):
    labels = {"Split-FP16": "Ours (3xFP16)", "sgemm": "Product", "size": "$n$", "float32": "single"}
    contents = Contents(results, ReportSettings(labels=labels, colors={"split_fp16": "teal"}))
    (axes,) = plot_of(contents, "sgemm_fp16x3").draw().axes
    assert lines(axes, "Ours (3xFP16)")[0].get_color() == "#008080"
    assert axes.get_xlabel() == "$n$"
    assert texts(plot_of(contents, "overview").draw().axes[0].get_yticklabels()) == ["Product"]
    build_report(contents, tmp_path)
    assert contents.warnings == []
    files = [tmp_path / "findings.md", *tmp_path.glob("figures/*.t[ex][xt]")]
    files += [x for x in tmp_path.glob("tables/*") if x.stem not in ("summary", "sgemm")]
    page = re.sub(r'<code>.*?</code>|title=".*?"', "", (tmp_path / "index.html").read_text())
    for words in (page, *(file.read_text() for file in files)):
        stored = ".{20}(?:Split FP16|split.?_fp16|3xFP16. \\(FP|float32|SGEMM|\ufdd0)"
        assert re.findall(stored, words) == []
    assert "Ours (3xFP16) has" in page
    assert r"\shortstack[r]{$n$}" in (tmp_path / "tables/sgemm_gflops.tex").read_text()


@pytest.mark.parametrize("spelling", ["split_fp16", "Ours", "split fp16"])
def test_a_filter_takes_a_value_that_has_a_label_by_either_name(results, spelling):
    view = {"name": "f", "study": "sgemm", "filter": {"contender": spelling, "dtype": "single"}}
    labels = {"split_fp16": "Ours", "float32": "single"}
    contents = Contents(results, ReportSettings(labels=labels, figures=view))
    assert list(plot_of(contents, "f").plotted["label"]) == ["Ours", "Ours"]


def test_a_label_colour_or_adjustment_of_nothing_gets_a_warning(results):
    settings = {"labels": {"navie": "N"}, "colors": {"x": "red"}, "adjust": {"overveiw": {}}}
    found = [*Contents(results, ReportSettings(**settings)).strangers([])]
    assert [line.split(":")[0] for line in found] == [f"report.{key}" for key in settings]
    assert "'naive'" in found[0] and "'overview'" in found[2]


def test_only_an_authors_label_is_maths(tmp_path):
    entry, declared = ENTRY | {"contenders": "$a$"}, [own("honest") | {"name": "$a$"}]
    summary = gpuperf.load_runs(write_run(tmp_path, entry, contenders=declared))
    figure = gpuperf.figure(summary, "sgemm", labels={"cublas": r"$\alpha^2$", "y": r"$\input{x}$"})
    assert texts(figure.legends[0].texts) == [r"$\alpha^2$", r"\$a\$"]
    assert figure.axes[0].get_ylabel() == r"\$\input{x}\$"


def test_a_standard_figure_and_its_table_take_adjustments(results):
    keys = {"height": 1.8, "y_limits": [0, 2], "unit": "tflop/s", "legend": "upper left"}
    keys |= {"full_caption": "Mine, for $n = 2^k$.", "decimals": 2}
    contents = Contents(results, ReportSettings(adjust={"sgemm_gflops": keys}))
    figure = plot_of(contents, "sgemm_gflops").draw()
    (axes,) = figure.axes
    assert (figure.get_figheight(), axes.get_ylim(), figure.legends) == (1.8, (0, 2), [])
    assert texts(axes.get_legend().texts) == ["cuBLAS", "1 Naive", "11 Double buffer"]
    latex = table_of(contents, "sgemm_gflops").latex(contents.style)
    assert r"\caption{Mine, for $n = 2^k$.}" in latex and "1024 & 0.54 & 0.03 & 1.07" in latex


@pytest.mark.parametrize("height", [1.5, 2, 4])
def test_one_entry_gives_one_figure_of_its_kind_and_height(tmp_path, height):
    entry = ENTRY | {"sizes": [256, 1024, "256x8x8"], "input": ["normal", "uniform"]}
    keys = {"name": "f", "study": "sgemm", "kind": "line", "x": "size", "height": height}
    view = keys | {"filter": {"contender": [0, 1, 11], "input": "normal"}}
    contents = contents_of(tmp_path, entry, fate=fate, shown={"figures": view})
    (axes,) = (figure := plot_of(contents, "f").draw()).axes
    assert (figure.get_figheight(), flaws(figure)) == (height, [])
    drawn_lines = {x.get_label(): (x.get_linestyle() != "None", *x.get_xdata()) for x in axes.lines}
    assert drawn_lines == dict.fromkeys(
        ("cuBLAS", "1 Naive", "11 Double buffer"), (True, 256, 1024)
    )


@pytest.mark.parametrize("corner", CORNERS)
def test_a_corner_legend_covers_no_data(summary, corner):
    figure = gpuperf.figure(summary, "sgemm", legend=corner, y="speedup")
    (axes,) = figure.axes
    box = (axes.get_legend() or figure.legends[0]).get_window_extent()
    paths = [line.get_transform().transform_path(line.get_path()) for line in axes.lines]
    assert len(paths) > 3 and not any(path.intersects_bbox(box, filled=False) for path in paths)


def test_ratios_over_any_contender_in_any_order(summary):
    keys = {"y": "speedup", "baseline": 11, "filter": {"contender": [0, 1]}, "order": ["naive"]}
    figure = gpuperf.figure(summary, "sgemm", **keys, legend="right", x_limits=[0, None])
    (axes,) = figure.axes
    assert texts(figure.legends[0].texts) == ["1 Naive", "cuBLAS"]
    assert list(lines(axes, "cuBLAS")[0].get_ydata()) == [2, 0.5]
    assert axes.get_ylabel().replace("\n", " ") == "Speed relative to Double buffer (\u00d7)"
    assert (axes.get_xlim()[0], flaws(figure)) == (0, [])


def test_an_axis_that_the_author_names_keeps_the_usual_unit(summary):
    def axis(**keys):
        (axes,) = gpuperf.figure(summary, "sgemm", y="time_s", **keys).axes
        return axes.get_ylabel(), lines(axes, "cuBLAS")[0].get_ydata()[0]

    assert axis() == ("Time (ms)", 2)
    assert axis(labels={"y": "us"}) == ("us", 2000)


def test_a_heat_map_over_two_axes():
    frame = pd.DataFrame({"rows": [8, 16, 8], "tile": [1, 1, 2], "gain": [1.5, 2.25, 30.0]})
    figure = gpuperf.figure(frame, x="rows", series="tile", y="gain", kind="heatmap")
    (axes,) = figure.axes
    assert (texts(axes.get_xticklabels()), texts(axes.get_yticklabels())) == (
        ["8", "16"],
        ["2", "1"],
    )
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert (cells, flaws(figure)) == (
        {(0.5, 0.5): "30", (0.5, 1.5): "1.50", (1.5, 1.5): "2.25"},
        [],
    )


def test_any_numeric_column_can_be_y(results):
    assert column(own_table(results, y="registers"), "1 Naive") == ["32", "32"]
    contents = Contents(
        results, ReportSettings(figures={"name": "f", "operation": "sgemm", "y": "regs"})
    )
    (warning,) = drawn.drawn(contents, *contents.declared("f")).warnings
    assert "unknown numeric column 'regs'; did you mean 'registers'" in warning


def test_a_kernels_resources_are_a_table(results):
    table = tables_of(Contents(results, ReportSettings()))["sgemm_resources"]
    assert column(table, "Registers") == ["32"] * 4


def test_a_latex_table_is_as_wide_as_it_is_asked_to_be(results):
    style = Contents(results, ReportSettings()).style
    narrow, wide = (own_table(results, width=x).latex(style) for x in ("column", "page"))
    assert narrow.startswith(r"\begin{table}") and wide.startswith(r"\begin{table*}")
    assert r"\resizebox{2.5in}" in own_table(results, width=2.5).latex(style)


def test_a_table_of_one_point_takes_no_mean_over_its_contenders(results):
    keys = {"x": "auto", "y": "speedup", "geometric_mean": True}
    assert "Geometric mean" in own_table(results, **keys).markdown()
    assert "Geometric mean" not in own_table(results, filter={"size": 256}, **keys).markdown()


def test_a_table_with_decimals_the_best_in_bold_and_means(results):
    keys = {"decimals": 1, "bold_best": True, "geometric_mean": True}
    table = own_table(results, y="time_s", unit="ms", **keys)
    assert table.markdown().splitlines()[2:5] == [
        "| 256 | 2.0 | 8.0 | 4.0 | **1.0** |",
        "| 1024 | 4.0 | 64.0 | **2.0** | 4.0 |",
        "| Geometric mean | 2.8 | 22.6 | 2.8 | **2.0** |",
    ]
    assert r"64.0 & \textbf{2.0} & 4.0" in table.latex(Contents(results, ReportSettings()).style)
    assert table.csv().splitlines()[:2] == [
        "Matrix size N,cublas,1 naive,11 double_buffer,split_fp16 (FP16X3)",
        "256,2.0,8.0,4.0,1.0",
    ]


def test_an_authors_macros(results):
    like = {"operation": "sgemm", "y": "speedup_best", "filter": {"contender": "naive"}}
    macros = [like | {"name": "mean", "take": "geometric_mean", "decimals": 3}]
    macros += [like | {"name": "most", "take": "most"}, like | {"name": "vague"}]
    macros += [like | {"name": "all", "filter": {}, "take": "most"}]
    contents = Contents(results, ReportSettings(macros=macros))
    assert contents.macros == {"mean": "0.125", "most": "0.25"}
    assert [
        "differ in m, n, k" in contents.warnings[0],
        "in contender" in contents.warnings[1],
    ] == [True] * 2


def test_no_macro_of_the_authors_rests_on_a_wrong_contender(tmp_path):
    def spoilt(job, entry):
        return (
            ("wrong", "") if (job.point.m, entry.contender.step) == (256, 1) else fate(job, entry)
        )

    like = {"operation": "sgemm", "y": "speedup", "filter": {"contender": 11, "size": 1024}}
    macros = [like | {"name": "sound"}, like | {"name": "over", "baseline": "naive"}]
    macros += [like | {"name": "of", "filter": {"contender": 1, "size": 1024}}]
    results = load_results([write_run(tmp_path, ENTRY, fate=spoilt)])
    assert Contents(results, ReportSettings(macros=macros)).macros == {"sound": "2.00"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"colors": {"a": None}}, "found nothing; use a CSS colour"),
        ({"adjust": {"overview": {"hieght": 2}}}, "did you mean 'height'"),
        ({"adjust": {"overview": {"y_limits": [2, 1]}}}, "put the lower limit first"),
        ({"macros": {"name": "a1", "operation": "qr"}}, "letters alone"),
        ({"tables": {"name": "t", "operation": "qr", "unit": "ms"}}, "unknown unit 'ms'"),
        ({"tables": {"name": "t", "operation": "qr", "baseline": "x"}}, "set y to speedup"),
    ],
)
def test_bad_settings_say_what_would_be_right(settings, message):
    with pytest.raises(ValidationError, match=message):
        ReportSettings(**settings)


def test_two_summaries_and_another_tools_numbers(summary):
    theirs = pd.DataFrame({"contender": "other tool", "size": [256, 1024], "gflops": [5.0, 7.0]})
    one = gpuperf.figure(pd.concat([summary, theirs]), "sgemm", unit="GFLOP/s")
    assert list(lines(*one.axes, "other tool")[0].get_ydata()) == [5, 7]

    frame = pd.concat([summary, summary.assign(run="new"), theirs.assign(run="new")])
    figure = gpuperf.figure(frame, "sgemm", panels="run", width="page", labels={"new": "Tuned"})
    left, right = figure.axes
    assert [axes.get_title("left") for axes in figure.axes] == ["(a) old", "(b) Tuned"]
    assert left.get_shared_y_axes().joined(left, right)
    assert [len(lines(axes, "other tool")) for axes in figure.axes] == [0, 1]
    assert "Split FP16 (FP16X3)" in texts(figure.legends[0].texts)


def test_bars_carry_their_labels(summary):
    (axes,) = gpuperf.figure(summary, "sgemm", kind="bar", y="speedup").axes
    widths = {bars.get_label(): [bar.get_width() for bar in bars] for bars in axes.containers}
    assert widths["11 Double buffer"] == pytest.approx([0.5, 2])


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda x: x.drop(columns="gflops"), {}, "lacks the column 'gflops'"),
        (lambda x: x[["contender", "gflops"]], {}, "lacks the column 'size'"),
        (lambda x: pd.concat([x, x]), {}, "two rows are 'cuBLAS' at 256"),
        (lambda x: x.assign(gflops=float("inf")), {}, "'gflops' has an infinite value"),
        (lambda x: x.to_dict(), {}, "pass a DataFrame"),
        (lambda x: x, {"filter": {"size": 300}}, "size: 256, 1024"),
        (lambda x: x, {"y": "speed"}, "did you mean 'speedup'"),
        (lambda x: x, {"y": "speedup", "baseline": "navie"}, "did you mean 'naive'"),
        (lambda x: x, {"labels": {"cublas": "X", "naive": "X"}}, "two things the one name 'X'"),
    ],
)
def test_a_frame_that_cannot_be_drawn_says_why(summary, change, keys, message):
    with pytest.raises(gpuperf.UsageError, match=message):
        gpuperf.figure(change(summary), "sgemm", **keys)


def test_a_misspelt_filter_or_label_gets_the_nearest_match(summary):
    keys = {"filter": {"contender": ["cublas", "navie"], "size": range(256, 257)}}
    with pytest.warns(UserWarning, match="did you mean") as caught:
        figure = gpuperf.figure(summary, "sgemm", **keys, labels={"CuBLAS": "V", "cublsa": "W"})
    assert ["'naive'" in str(caught[0].message), "'cublas'" in str(caught[1].message)] == [True] * 2
    assert texts(figure.legends[0].texts) == ["V"]


def test_contenders_can_be_panels_and_small_ticks_keep_their_digits(summary):
    figure = gpuperf.figure(summary, "sgemm", panels="contender", y="error", width="page")
    assert len(figure.axes) == 4
    assert figure.axes[0].yaxis.get_major_formatter()(1.2e-6) == "1.2e-6"


def test_a_stack_states_its_total():
    frame = pd.DataFrame({"contender": [*"abab"], "size": [8, 8, 9, 9], "n_": [30, 10, 40, 25]})
    (axes,) = gpuperf.figure(frame, kind="stack", y="n_").axes
    assert texts(axes.texts) == ["40", "65"]


def test_another_tools_line_is_whole_and_its_lack_of_times_is_named(summary):
    theirs = pd.DataFrame({"contender": "tool", "size": [128, 512], "gflops": [5.0, 7.0]})
    frame = pd.concat([summary, theirs])
    (axes,) = gpuperf.figure(frame, "sgemm").axes
    assert [list(x.get_xdata()) for x in lines(axes, "tool")] == [[128, 512]]
    with pytest.warns(UserWarning, match="'tool' has no 'time_s'"):
        gpuperf.figure(frame, "sgemm", y="speedup", baseline="cublas")
    with pytest.raises(gpuperf.UsageError, match="'tool' has no 'time_s'"):
        gpuperf.figure(frame, "sgemm", y="speedup", baseline="tool")


def test_a_heat_maps_key_states_its_limits_and_its_cells_keep_their_room(summary):
    keys = {"kind": "heatmap", "y": "speedup", "y_limits": [0.5, 1.5], "height": 2}
    figure = gpuperf.figure(summary, "sgemm", **keys)
    assert texts(figure.legends[0].texts) == ["0.5 or less", "1.5 or more", "a tie"]
    assert flaws(figure) == []


def test_a_low_figure_keeps_its_words_whole_and_draws_no_empty_box(summary):
    figure = gpuperf.figure(summary, "sgemm", height=1.3, labels={"cublas": "\u4e2d"})
    assert figure.axes[0].get_ylabel().split()[0] == "Throughput"
    assert (texts(figure.legends[0].texts)[0], flaws(figure)) == ("[U+4E2D]", [])


def test_an_adjustment_that_does_not_apply_is_named_and_costs_no_figure(results):
    adjust = {"sgemm_gflops": {"unit": "ms"}, "sgemm_resources": {"height": 1}}
    contents = Contents(results, ReportSettings(adjust=adjust))
    assert "GFLOP/s" in plot_of(contents, "sgemm_gflops").draw().axes[0].get_ylabel()
    assert "sgemm_gflops: unknown unit 'ms'" in contents.warnings[0]
    with pytest.warns(UserWarning, match="its numbers take `y_limits`"):
        gpuperf.figure(contents.summary, "sgemm", kind="bar", x_limits=[0, 9])
    assert ["sgemm_resources does not take height" in x for x in contents.strangers([])] == [True]


def test_fixed_decimals_never_round_an_error_to_zero():
    assert Measure("error", "", "").text(2.9e-4, [], decimals=1) == "2.9e-04"


def test_fixed_decimals_keep_an_errors_exponent(results):
    assert re.fullmatch(
        r"\d\.\d\de-0\d", column(own_table(results, y="error", decimals=2), "cuBLAS")[0]
    )


def test_a_table_never_takes_the_place_of_the_rows(results, tmp_path):
    settings = ReportSettings(tables=[{"name": x, "study": "sgemm"} for x in ("summary", "sgemm")])
    build_report(contents := Contents(results, settings), tmp_path)
    assert [len(pd.read_csv(tmp_path / f"tables/{x}.csv")) for x in ("summary", "sgemm")] == [8, 8]
    assert len(contents.warnings) == 2
