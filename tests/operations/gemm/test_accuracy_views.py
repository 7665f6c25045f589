"""Kinds of input and of arithmetic in a report, on synthetic runs."""

import re

import pandas as pd
import pytest

import gpuperf
from gpuperf.report import summary, terminal
from gpuperf.report.build import build_report
from gpuperf.report.contents import Contents
from gpuperf.report.methods import methods as methods_of
from gpuperf.report.settings import ReportSettings
from gpuperf.store.runs import load_results
from tests.helpers import ROOT, own
from tests.report.looking import findings_of, flaws, texts
from tests.report.synthetic import write_run

KINDS = ["normal", "uniform", "scaled"]
BY_SIZE = {"operation": "sgemm", "sizes": [512, 1024, 2048, 4096]}
BY_INPUT = {"operation": "sgemm", "sizes": [4096, "1024x1024x32768"], "input": KINDS}
BY_INPUT["contenders"] = ["stream_k", "split_fp16", "cublas_tf32"]
MINE = [own("honest"), own("bf16", arithmetic="bf16")]
STREAM_K = {512: 2.0, 1024: 0.5, 2048: 1.0, 4096: 1.21}
STEPS = [1, 0.13, 0.029, 0.029, 0.18, 0.2, 0.25, 0.59, 0.73, 0.85, 0.88, 0.96]


def fate(job, entry):
    """The extra points are absurdly fast, so that they show wherever they leak."""
    point, contender = job.point, entry.contender
    others = {"stream_k": STREAM_K[point.m], "split_fp16": 3, "cublas_tf32": 7, "bf16": 9}
    speedup = others.get(contender.name, 0.3) if contender.step is None else STEPS[contender.step]
    is_extra = (point.input != "normal" or point.k != point.m) and contender.name != "cublas"
    return point.m * point.n * point.k / 25e12 / speedup / (5 if is_extra else 1)


def error(job, entry):
    usual = {"fp16x3": 2e-7, "tf32": 3e-4, "bf16": 2e-3}.get(entry.contender.arithmetic, 1e-6)
    return usual * (2 if job.point.input == "uniform" else 1)


def contents_of(folder, *sweep, style="ieee", fate=fate, error=error):
    write_run(folder, *sweep, fate=fate, error=error, contenders=MINE)
    return Contents(load_results([folder]), ReportSettings(style=style))


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    return contents_of(tmp_path_factory.mktemp("both"), BY_SIZE, BY_INPUT)


def named(items):
    return {item.name: item for item in items}


def sentences(contents):
    return {one.topic: one.sentence for one in findings_of(contents.summary)}


def test_points_that_try_other_inputs_leave_the_rest_of_the_report_alone(both, tmp_path):
    alone = contents_of(tmp_path, BY_SIZE)
    plots, tables = named(both.plots), named(both.tables)
    assert plots.keys() - named(alone.plots) == {"sgemm_accuracy_inputs"}
    assert tables.keys() == named(alone.tables).keys()
    for plot in alone.plots:
        pd.testing.assert_frame_equal(plots[plot.name].plotted, plot.plotted)
        assert plots[plot.name].caption == plot.caption
    changed = {topic for topic, _ in sentences(both).items() ^ sentences(alone).items()}
    assert changed == {"Rows", "SgemmStreamkError", "SgemmSplitfpOneSixError"}


def test_odd_shapes_of_the_sweep_itself_keep_their_figures(tmp_path):
    contents = contents_of(tmp_path, BY_SIZE | {"sizes": [512, 4096, "512x9x9"]}, BY_INPUT)
    assert named(contents.plots)["sgemm_gflops_shapes"].plotted["x"].nunique() == 2


def test_a_users_figure_has_the_extra_points_only_if_it_asks(both):
    def titles(**keys):
        chosen = {"contender": "stream_k"} | keys.pop("filter", {})
        axes = gpuperf.figure(both.summary, "sgemm", filter=chosen, **keys).axes
        return [one.get_title("left") for one in axes], axes[0].get_xlabel()

    assert titles() == titles(filter={"input": "normal"}) == ([""], "Matrix size N")
    by_kind = ["(a) normal input", "(b) uniform input", "(c) scaled input"]
    assert titles(panels="input") == (by_kind, "Matrix size N")
    assert titles(x="shape") == ([""], "Throughput (TFLOP/s)")


def test_kinds_that_cover_every_size_get_panels_and_findings_of_their_own(tmp_path):
    entry = BY_SIZE | {"input": ["normal", "uniform"], "contenders": "stream_k"}
    contents = contents_of(tmp_path, entry)
    share = named(contents.plots)["sgemm_share"]
    assert list(share.plotted["panel"].unique()) == ["normal input", "uniform input"]
    assert "normal and uniform input" in share.caption
    assert "(normal input) has 1.05\u00d7" in sentences(contents)["SgemmStreamkNormal"]
    assert "(uniform input) has 5.24\u00d7" in sentences(contents)["SgemmStreamkUniform"]


def test_a_run_on_one_other_kind_says_so(tmp_path):
    contents = contents_of(tmp_path, BY_SIZE | {"input": "uniform", "contenders": 11})
    assert all("uniform input" in plot.caption for plot in contents.plots)
    assert "(uniform input)" in sentences(contents)["SgemmBaseline"]
    methods = methods_of(contents.summary, contents.raw, contents.views)
    assert "uniform in [0, 1)" in methods and "normal" not in methods


def test_each_kernel_beyond_the_ladder_is_a_headline(both):
    found = {topic: text.replace("\u00d7", "x") for topic, text in sentences(both).items()}
    assert found["SgemmStreamk"] == (
        "stream_k (FP32) has 1.05x the speed of cublas as a geometric mean over 4 sizes, "
        "and 0.85x over those from 1024 up; the least is 0.50x at 1024x1024x1024, "
        "and the most 2.00x at 512x512x512."
    )
    assert found["SgemmSplitfpOneSix"].startswith("split_fp16 (FP16X3) has 3.00x the speed")
    assert "4.0e-07 against 2.0e-06 on uniform input" in found["SgemmSplitfpOneSixError"]
    assert "FP32 sgemm at 4096x4096x4096 is stream_k" in found["SgemmKernel"]


def test_each_figure_has_the_contenders_of_its_arithmetic(both):
    series = {plot.name: set(plot.plotted["series"]) for plot in both.plots}
    for name in ("sgemm_gflops", "sgemm_share", "sgemm_ladder", "roofline"):
        assert "stream_k" in series[name]
        assert not any("split" in one for one in series[name])
    assert series["sgemm_fp16x3"] == {"cublas", "split_fp16 (FP16X3)"}
    assert len(series["sgemm_accuracy"]) == both.summary["contender"].nunique() == 18


@pytest.mark.parametrize("style", ["ieee", "slides"])
def test_every_mark_is_labelled_and_no_label_covers_anything(tmp_path, style):
    contents = contents_of(tmp_path, BY_SIZE, BY_INPUT, style=style)
    for name, panels in {"sgemm_accuracy": 1, "sgemm_accuracy_inputs": 6}.items():
        plot = named(contents.plots)[name]
        figure = plot.draw()
        assert (len(figure.axes), flaws(figure)) == (panels, [])
        for axes in figure.axes:
            assert axes.get_yscale() == "log"
            # On a slide, a name that finds no room is in the legend.
            assert style == "slides" or {"cuBLAS", "Stream-K"} < set(texts(axes.texts))
            marks = [axes.transData.transform(line.get_xydata()) for line in axes.lines]
            boxes = [text.get_window_extent() for text in axes.texts]
            assert not any(box.count_contains(centres) for box in boxes for centres in marks)
        named_ones = plot.plotted.loc[~plot.plotted["label"].str[0].str.isdigit(), "label"]
        shown = [
            *(x for axes in figure.axes for x in axes.texts),
            *(x for y in figure.legends for x in y.texts),
        ]
        assert set(named_ones) <= {words.replace("\n", " ") for words in texts(shown)}


def test_contenders_that_share_no_point_get_a_panel_each(tmp_path):
    entries = [BY_SIZE | {"contenders": 1}, BY_SIZE | {"sizes": "512x9x9", "contenders": "honest"}]
    plotted = named(contents_of(tmp_path, *entries).plots)["sgemm_accuracy"].plotted
    assert list(plotted["series"]) == ["cublas", "1 naive", "cublas", "honest"]


def test_the_table_has_each_shape_input_and_contender_once(both):
    (table,) = named(both.tables)["sgemm_accuracy"].parts.values()
    rows = table.set_index(["Shape", "Input", "Contender", "Arithmetic"]).sort_index()
    assert rows.index.is_unique and len(rows) == 18 + 2 * 3 * 4
    long_sum = rows.loc["1024\u00d71024\u00d732768", "uniform", "Split FP16", "FP16X3"]
    assert long_sum.to_dict() == {"Error": "4.0e-07", "Speed-up": "15.0"}


def test_a_row_without_a_mark_is_named_in_the_caption_and_the_table(tmp_path):
    def spoilt(job, entry):
        is_wrong = (job.point.input, entry.contender.name) == ("scaled", "split_fp16")
        return ("wrong", "planted") if is_wrong else fate(job, entry)

    def exact(job, entry):
        return 0.0 if entry.contender.name == "stream_k" else error(job, entry)

    contents = contents_of(tmp_path, BY_INPUT, fate=spoilt, error=exact)
    caption = named(contents.plots)["sgemm_accuracy_inputs"].caption
    assert "Stream-K (exact) and Split FP16 (FP16X3) (wrong)" in caption
    assert (
        "| scaled | Split FP16 | FP16X3 | wrong |"
        in named(contents.tables)["sgemm_accuracy"].markdown()
    )


def test_a_batched_product_on_other_inputs_gets_the_table_too(tmp_path):
    entry = {"operation": "batched_gemm", "sizes": [512, 1024], "streams": 1, "launch": "graph"}
    contents = contents_of(tmp_path, entry, entry | {"sizes": 512, "input": "scaled"})
    (table,) = named(contents.tables)["batched_gemm_accuracy"].parts.values()
    assert list(table["Input"]) == 4 * ["normal"] + 4 * ["scaled"]
    assert named(contents.plots)["batched_gemm_time"].plotted["panel"].nunique() == 1


def test_a_contender_that_the_device_cannot_run_leaves_no_empty_figure(tmp_path):
    def older_card(job, entry):
        is_tensor = entry.contender.arithmetic in ("fp16x3", "tf32")
        return ("unsupported", "planted") if is_tensor else fate(job, entry)

    contents = contents_of(tmp_path, BY_INPUT, fate=older_card)
    assert not {"sgemm_fp16x3", "sgemm_other_precision"} & named(contents.plots).keys()
    notes = next(terminal.blocks(contents.operation_tables["sgemm"], contents.views["sgemm"]))[2]
    assert "split_fp16 (FP16X3): planted" in notes


def test_no_file_of_a_report_names_the_split_without_its_arithmetic(tmp_path):
    def failing(job, entry):
        is_failed = (job.point.m, entry.contender.name) == (512, "split_fp16")
        return ("failed", "planted") if is_failed else fate(job, entry)

    entry = BY_SIZE | {"contenders": "split_fp16"}
    results = load_results([write_run(tmp_path / "run", entry, BY_INPUT, fate=failing)])
    build_report(results, tmp_path / "out")
    naming = set()
    for file in (tmp_path / "out").rglob("*"):
        if file.suffix in (".csv", ".md", ".tex", ".txt", ".html"):
            text = file.read_text()
            naming |= {file.name} if "split" in text.lower() else set()
            assert not re.findall(r"(?i)split\\?[_ ]fp16(?!.{0,16}fp16x3).*", text), file
    assert {"faults.txt", "findings.md", "macros.tex", "index.html", "summary.csv"} < naming


def test_a_legend_that_omits_the_contender_still_has_its_arithmetic(both):
    chosen = {"contender": ["cublas", "split_fp16"]}
    figure = gpuperf.figure(both.summary, "sgemm", filter=chosen, series="origin")
    assert [text.get_text() for text in figure.legends[0].texts] == ["vendor", "gpuperf (FP16X3)"]


def test_the_ceiling_of_a_split_is_a_third_of_its_formats():
    raw = load_results([ROOT / "reports/reference/results"]).rows
    largest = (raw["contender"] == "cublas") & (raw["m"] == 6144)
    raw = raw[largest | (raw["operation"] == "ceilings")].assign(arithmetic="fp16x3")
    fp16 = summary.ceilings(raw).set_index("ceiling").loc["fp16", "per_s"]
    assert summary.summarize(raw)["ceiling_gflops"].item() == pytest.approx(fp16 / 3e9)
