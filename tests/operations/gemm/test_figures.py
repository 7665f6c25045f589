"""The tables, figures and findings of the GEMM operations, on synthetic times."""

import re

import pytest

import gpuperf
from gpuperf.cli import terminal
from gpuperf.report import summary
from gpuperf.report.build import build_report
from gpuperf.report.methods import methods
from gpuperf.store.runs import load_results
from tests.helpers import ROOT, own
from tests.report import looking
from tests.report.looking import (
    column,
    flaws,
    numbers,
    plot_of,
    plots_of,
    sentences,
    table_of,
    texts,
)
from tests.report.synthetic import multiplied

BY_SIZE = {"operation": "sgemm", "sizes": [512, 1024, 2048, 4096]}
BY_INPUT = {"operation": "sgemm", "study": "sgemm_accuracy_inputs"}
BY_INPUT |= {"sizes": [4096, "1024x1024x32768"], "input": ["normal", "uniform", "scaled"]}
BY_INPUT |= {"contenders": ["stream_k", "split_fp16", "cublas_tf32"]}
STREAM_K = {512: 2.0, 1024: 0.5, 2048: 1.0, 4096: 1.21}
STEPS = [1, 0.13, 0.029, 0.029, 0.18, 0.2, 0.25, 0.59, 0.73, 0.85, 0.88, 0.96]
BATCHED = {"operation": "batched_gemm", "dtype": "complex128", "launch": "graph"}
CHOICE = BATCHED | {"study": "batched_gemm_choice"}


def fate(job, entry):
    """The points that try other inputs are absurdly fast, so that they show wherever they leak."""
    point, contender = job.point, entry.contender
    others = {"stream_k": STREAM_K[point.m], "split_fp16": 3, "cublas_tf32": 7, "bf16": 9}
    speedup = others.get(contender.name, 0.3) if contender.step is None else STEPS[contender.step]
    is_extra = (point.input != "normal" or point.k != point.m) and contender.name != "cublas"
    return point.m * point.n * point.k / 25e12 / speedup / (5 if is_extra else 1)


def error(job, entry):
    usual = {"fp16x3": 2e-7, "tf32": 3e-4, "bf16": 2e-3}.get(entry.contender.arithmetic, 1e-6)
    return usual * (2 if job.point.input == "uniform" else 1)


def contents_of(folder, *sweep, fate=fate, **settings):
    mine = [own("bf16", arithmetic="bf16")]
    return looking.contents_of(folder, *sweep, fate=fate, error=error, contenders=mine, **settings)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    return contents_of(tmp_path_factory.mktemp("both"), BY_SIZE, BY_INPUT)


def test_a_second_study_changes_no_figure_or_number_of_the_first(both, tmp_path):
    alone = contents_of(tmp_path, BY_SIZE)
    before, after = plots_of(alone), plots_of(both)
    assert after.keys() - before.keys() == {"sgemm_accuracy_inputs"}
    for name in before.keys() - {"overview", "roofline"}:
        assert after[name].plotted.equals(before[name].plotted)
        assert after[name].caption == before[name].caption
    assert numbers(alone).items() < numbers(both).items()


def test_kinds_of_input_in_one_study_get_a_panel_each(tmp_path):
    entry = BY_SIZE | {"contenders": "stream_k"}
    contents = contents_of(tmp_path, entry, entry | {"sizes": 512, "input": "uniform"})
    share = plot_of(contents, "sgemm_share")
    assert list(share.plotted["panel"].unique()) == ["normal input", "uniform input"]
    assert "normal and uniform input" in share.caption


def test_a_run_on_one_other_kind_says_so(tmp_path):
    contents = contents_of(tmp_path, BY_SIZE | {"input": "uniform", "contenders": 11})
    assert all("uniform input" in plot.caption for plot in plots_of(contents).values())
    said = methods(contents.measured("sgemm"), contents.machines, contents.shown)
    assert "uniform in [0, 1)" in said and "normal" not in said and "process" not in said


def test_each_arithmetic_has_its_own_headline_and_figure(both):
    assert [said.partition(" the speed")[0] for said in sentences(both, "sgemm")] == [
        "bf16 (BF16) has 9.00x",
        "Stream-K has 1.05x",
        "Split FP16 (FP16X3) has 3.00x",
    ]
    assert sentences(both, "sgemm")[1].endswith("4 points: from 0.50 at 1024 to 2.00 at 512.")
    series = {name: set(plot.plotted["series"]) for name, plot in plots_of(both).items()}
    for name in ("sgemm_gflops", "sgemm_share", "sgemm_ladder", "roofline"):
        assert "stream_k" in series[name]
        assert not any("split" in one for one in series[name])
    assert series["sgemm_fp16x3"] == {"cublas", "split_fp16 (FP16X3)"}
    assert len(series["sgemm_accuracy"]) == both.summary["contender"].nunique() == 17


@pytest.mark.parametrize("style", ["ieee", "slides"])
def test_every_mark_of_the_errors_is_named_and_no_name_covers_one(tmp_path, style):
    contents = contents_of(tmp_path, BY_SIZE, BY_INPUT, shown={"style": style})
    for name, panels in {"sgemm_accuracy": 1, "sgemm_accuracy_inputs": 3}.items():
        figure = (plot := plot_of(contents, name)).draw()
        assert (len(figure.axes), flaws(figure)) == (panels, [])
        for axes in figure.axes:
            marks = [axes.transData.transform(line.get_xydata()) for line in axes.lines]
            boxes = [text.get_window_extent() for text in axes.texts]
            assert not any(box.count_contains(centres) for box in boxes for centres in marks)
        shown = texts(x for owner in (*figure.axes, *figure.legends) for x in owner.texts)
        named = {label for label in plot.plotted["label"] if not label[0].isdigit()}
        assert named <= {words.replace("\n", " ") for words in shown}


def test_the_errors_on_each_input_are_a_table_and_the_studys_first_answer(both):
    table = table_of(both, "sgemm_accuracy_inputs")
    headings = "Shape", "Input", "Contender", "Relative error"
    found = [*zip(*(column(table, heading) for heading in headings), strict=True)]
    assert len({*found}) == len(found) == 2 * 3 * 4
    assert ("1024\u00d71024\u00d732768", "uniform", "Split FP16 (FP16X3)", "4.0e-07") in found
    said = sentences(both, "sgemm_accuracy_inputs")[0]
    assert said.startswith("Largest errors: Split FP16 (FP16X3) 4.0e-07; cuBLAS 2.0e-06")


def test_a_contender_that_the_device_cannot_run_leaves_no_empty_figure(tmp_path):
    def older_card(job, entry):
        is_tensor = entry.contender.arithmetic in ("fp16x3", "tf32", "bf16")
        return ("unsupported", "planted") if is_tensor else fate(job, entry)

    contents = contents_of(tmp_path, BY_SIZE, fate=older_card)
    assert not {"sgemm_fp16x3", "sgemm_other_precision"} & plots_of(contents).keys()
    notes = next(terminal.blocks(contents.operation_table("sgemm"), contents.shown["sgemm"]))[2]
    assert "split_fp16 (FP16X3): planted" in notes


def test_no_words_of_a_report_name_the_split_without_its_arithmetic(tmp_path):
    def failing(job, entry):
        is_failed = (job.point.m, entry.contender.name) == (512, "split_fp16")
        return ("failed", "planted") if is_failed else fate(job, entry)

    entry, naming = BY_SIZE | {"contenders": "split_fp16"}, set()
    build_report(contents_of(tmp_path / "run", entry, BY_INPUT, fate=failing), tmp_path / "out")
    for file in (tmp_path / "out").rglob("*"):
        if file.suffix in (".csv", ".md", ".tex", ".txt", ".html"):
            text = re.sub('/split_fp16/|base64,[^"]*', "", file.read_text())  # keys and pictures
            naming |= {file.name} if "split" in text.lower() else set()
            assert not re.findall(r"(?i)split\\?[_ ]fp16(?!.{0,16}fp16x3).*", text), file
    assert {"faults.txt", "findings.md", "index.html", "summary.csv"} < naming


def test_a_legend_that_omits_the_contender_still_has_its_arithmetic(both):
    chosen = {"contender": ["cublas", "split_fp16"], "input": "normal", "size": [512, 1024]}
    figure = gpuperf.figure(both.summary, "sgemm", filter=chosen, series="origin")
    assert texts(figure.legends[0].texts) == ["vendor", "gpuperf (FP16X3)"]


def test_the_ceiling_of_a_split_is_a_third_of_its_formats():
    raw = load_results([ROOT / "reports/reference/results"]).rows
    largest = (raw["contender"] == "cublas") & (raw["m"] == 6144)
    raw = raw[largest | (raw["operation"] == "ceilings")].assign(arithmetic="fp16x3")
    fp16 = summary.ceilings(raw).set_index("ceiling").loc["fp16", "per_s"]
    assert summary.summarize(raw)["ceiling_gflops"].item() == pytest.approx(fp16 / 3e9)


def test_batched_or_streamed_says_who_wins_where(tmp_path):
    sweep = (
        CHOICE | {"batch": 100, "sizes": [32, 64, 512, 1024]},
        CHOICE | {"batch": 2, "sizes": 512},
    )
    contents = contents_of(tmp_path, *sweep, fate=multiplied)
    tally, _, split, *details = sentences(contents, "batched_gemm_choice")
    assert split.startswith("Split INT8")
    assert tally.endswith("cuBLAS loop is faster in 2 of 5 cases and is slower in 3.")
    assert [said.partition("(")[2] for said in details] == [
        "batch 100), cuBLAS loop is slower at 32 to 512 and is faster at 1024.",
        "batch 2), cuBLAS loop is faster at 512.",
    ]
    figure = plot_of(contents, "batched_gemm_choice").draw()
    assert (texts(figure.axes[0].texts)[-2:], flaws(figure)) == (["1.07\nS2", "1.08\nS2"], [])


@pytest.mark.parametrize(
    ("share", "verdict"), [(0.97, "is faster"), (0.99, "ties"), (1.03, "is slower")]
)
def test_only_the_vendors_plain_loop_counts_and_a_slight_lead_is_a_tie(tmp_path, share, verdict):
    def planted(job, entry):
        loop = {1: 2, 2: 2, 8: share, 32: share - 0.001}[entry.streams]
        others = {"cublas_loop": loop, "cublas_batched": 1.5, "cublas_strided": 1}
        return 1e-3 * others.get(entry.contender.name, 0.1)

    contents = contents_of(tmp_path, CHOICE | {"sizes": 64}, fate=planted)
    said = sentences(contents, "batched_gemm_choice")[0]
    assert said == f"Beside cuBLAS strided, cuBLAS loop {verdict} in 1 of 1 case."
    assert texts(plot_of(contents, "batched_gemm_choice").draw().axes[0].texts)[0].endswith("S8")


def test_our_batched_kernel_is_drawn_over_the_vendors_best_route(tmp_path):
    contents = contents_of(tmp_path, BATCHED | {"sizes": [32, 64]}, fate=multiplied)
    plotted = plot_of(contents, "batched_gemm_kernel").plotted
    assert list(plotted.loc[plotted["series"] == "mma_batched", "y"]) == pytest.approx([1.5, 1.25])


def test_the_calls_from_python_are_compared_with_each_other(tmp_path):
    def planted(job, entry):
        ours = 2e-3 if job.point.m > 512 else 8e-3
        return {"cupy": 4e-3, "linalg": ours}.get(entry.contender.name, 1e-3)

    sizes = BY_SIZE | {"sizes": [512, 1024], "contenders": "stream_k"}
    calls = sizes | {"study": "sgemm_python", "contenders": ["cupy", "linalg"]}
    contents = contents_of(tmp_path, sizes, calls, fate=planted)
    assert list(plot_of(contents, "sgemm_python").plotted["y"]) == pytest.approx([0.5, 2])
    assert set(plot_of(contents, "sgemm_gflops").plotted["series"]) == {"cublas", "stream_k"}
    assert sentences(contents, "sgemm_python")[0] == (
        "Beside CuPy, gpuperf.linalg is faster in 1 of 2 cases and is slower in 1."
    )
