"""Batched or streamed, on synthetic times."""

import pytest

import gpuperf
from gpuperf.config.report import ReportSettings
from gpuperf.report import batching, findings
from gpuperf.report.contents import Contents
from gpuperf.report.runs import load_results
from tests.report.synthetic import multiplied, write_run
from tests.report.test_figures import drawn

ENTRY = {"operation": "batched_gemm", "dtype": "complex128", "launch": "graph"}
SIZES = ENTRY | {"batch": 100, "sizes": [32, 64, 512, 1024]}
COUNTS = ENTRY | {"batch": [2, 8], "sizes": [512, 1024]}


def summary_of(folder, *sweep, fate=multiplied):
    return gpuperf.load_runs(write_run(folder, *sweep, fate=fate))


def sentence(summary, topic):
    (found,) = [
        one for one in findings.find(summary) if one.topic.startswith(topic) and one.headline
    ]
    return found.sentence.replace("\u00d7", "x")


def test_the_finding_names_the_winner_its_streams_and_the_crossover(tmp_path):
    assert sentence(summary_of(tmp_path, SIZES, COUNTS), "BatchedChoice") == (
        "Batched or streamed (complex128, graph)? "
        "At batch 2, a loop on 2 streams wins at size 512 to 1024 (up to 1.10x), "
        "with no crossover. "
        "At batch 8, the batched call wins at size 512 (1.08x) and a loop on 2 streams wins at "
        "size 1024 (1.07x); the crossover lies between 512 and 1024. "
        "At batch 100, the batched call wins at size 32 to 512 (up to 48x) and a loop on 2 streams "
        "wins at size 1024 (1.07x); the crossover lies between 512 and 1024."
    )


def test_with_one_size_the_crossover_is_a_batch_count(tmp_path):
    summary = summary_of(tmp_path, ENTRY | {"batch": [64, 2, 8], "sizes": 512})
    found = sentence(summary, "BatchedChoice")
    assert "At size 512, a loop on 2 streams wins at batch 2 " in found
    assert found.endswith("the crossover lies between 2 and 8.")


@pytest.mark.parametrize(("share", "winner"), [(0.97, "loop"), (0.99, "tie"), (1.03, "batched")])
def test_only_the_vendors_plain_loop_counts_and_a_slight_lead_is_a_tie(tmp_path, share, winner):
    def fate(job, entry):
        loop = {1: 2, 2: 2, 8: share, 32: share - 0.001}[entry.streams]
        others = {"cublas_loop": loop, "cublas_batched": 1.5, "cublas_strided": 1}
        return 1e-3 * others.get(entry.contender.name, 0.1)

    (row,) = batching.choices(summary_of(tmp_path, ENTRY | {"sizes": 64}, fate=fate)).itertuples()
    assert (row.winner, row.contender, row.loop_streams) == (winner, "cublas_strided", 8)


def test_our_kernel_has_a_sentence_of_its_own_in_graph_mode(tmp_path):
    both = {"launch": ["eager", "graph"], "dtype": ["float64", "complex128"]}
    assert sentence(summary_of(tmp_path, SIZES | both), "BatchedMma").startswith(
        "mma_batched (graph) has 1.50x the speed of cublas_batched as a geometric mean over 4 "
        "points up to size 128, and at least 1.25x that of the faster vendor call ("
    )


def test_a_sweep_of_counts_is_in_the_map_and_leaves_the_figures_by_size_alone(tmp_path):
    def plotted(name, *sweep):
        results = load_results([write_run(tmp_path / name, *sweep, fate=multiplied)])
        return {plot.name: plot.plotted for plot in Contents(results, ReportSettings()).plots}

    alone, both = plotted("alone", SIZES), plotted("both", SIZES, COUNTS)
    assert [name for name in both if not both[name].equals(alone[name])] == ["batched_gemm_choice"]
    cells = both["batched_gemm_choice"].set_index(["x", "y"])["series"]
    assert (len(cells), cells["512", 2], cells["512", 8]) == (8, "loop", "batched")


def test_a_users_figure_gets_the_counts_if_it_asks_and_their_macros_stay(tmp_path):
    summary = summary_of(tmp_path, SIZES, COUNTS)
    (axes,) = gpuperf.figure(
        summary, "batched_gemm", x="batch", filter={"size": 512, "streams": 1}
    ).axes
    assert list(axes.containers[0][0].get_xdata()) == [2, 8, 100]
    headline = {one.topic: one.headline for one in findings.find(summary)}
    assert (headline["BatchedBatchTwo"], headline["BatchedBatchOneZeroZero"]) == (False, True)


@pytest.mark.parametrize("style", ["acm", "slides"])
def test_a_large_map_takes_pages_and_every_text_fits_its_cell(tmp_path, style):
    entry = ENTRY | {"batch": [2, 4096], "sizes": {"start": 2, "stop": 1024, "factor": 2}}
    results = load_results([write_run(tmp_path, entry | {"streams": 1}, fate=multiplied)])
    contents = Contents(results, ReportSettings(style=style))
    contents.plots[:] = [plot for plot in contents.plots if "choice" in plot.name]
    assert [len(plot.plotted) for plot in contents.plots] == [16, 4]
    for _, figure, _ in drawn(contents):
        (axes,) = figure.axes
        for text, cell in zip(axes.texts, axes.patches, strict=True):
            words, room = text.get_window_extent(), cell.get_window_extent()
            assert words.width <= room.width and words.height <= room.height, text
