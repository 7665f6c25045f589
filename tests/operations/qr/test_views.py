"""QR's tables, figures and findings, on synthetic times."""

import pandas as pd
import pytest

import gpuperf
from gpuperf.linalg.cholesky.paths import PATHS
from gpuperf.report import findings, html, terminal
from gpuperf.report.contents import Contents
from gpuperf.report.settings import ReportSettings
from gpuperf.store.runs import load_results
from tests.helpers import own
from tests.report.looking import findings_of, flaws, lines, plot_of, texts
from tests.report.synthetic import factored, write_run

SHAPES = {"operation": "qr", "sizes": ["8192x128", "8192x256", 512], "launch": "eager"}
HARD = SHAPES | {"sizes": "8192x128", "input": ["conditioned", "helmholtz"]}
HARD |= {"condition": [1e15, 1e2, 1e5, 1e12]}


def contents_of(folder, *sweep, fate=factored, style="ieee", **settings):
    """With cholesky_qr alone of ours. test_workloads.py has both."""
    names = ["cholesky_qr", *(one["name"] for one in settings.get("contenders", ()))]
    sweep = [entry | {"contenders": names} for entry in sweep]
    results = load_results([write_run(folder, *sweep, fate=fate, **settings)])
    return Contents(results, ReportSettings(style=style))


def sentences(contents):
    found = findings_of(contents.summary, contents.operation_tables)
    return [one.sentence for one in found if one.headline]


def macros(summary):
    named = findings.macros(findings_of(summary))
    return {name: one.values[key] for one, names in named for key, name in names.items()}


def figure_of(contents, name):
    return (plot := plot_of(contents, name)), plot.draw()


@pytest.mark.parametrize("operation", ["qr", "geqrf"])
def test_a_row_says_which_path_ran(tmp_path, operation):
    entry = {"operation": operation, "sizes": "8192x128", "condition": 1e12, "launch": "eager"}
    declared = [own("honest", operation)]
    contents = contents_of(tmp_path, entry, contenders=declared)
    table, views = contents.operation_tables[operation], contents.views[operation]
    ((_, shown, _),) = terminal.blocks(table, views)
    assert {line["contender"]: (line["path"], line["passes"]) for line in shown} == {
        "cusolver": ("householder", ""),
        "honest": ("", ""),
        "cholesky_qr": ("shifted", "3"),
    }


def test_the_path_is_the_commonest_and_not_one_between_two(tmp_path):
    def fate(job, entry):
        paths = [PATHS.index(name) for name in ("householder", "shifted", "cholesky2")]
        details = {
            "path": [paths[0]] * 2 + [paths[1]] * 3 + [paths[2]],
            "passes": [6, 6, 3, 3, 3, 2],
        }
        return {"time_s": 1e-3, "details": details}

    table = contents_of(tmp_path, SHAPES, fate=fate).operation_tables["qr"]
    assert (table["path"].iloc[-1], table["passes"].iloc[-1]) == ("shifted", 3)


def test_rows_that_were_not_measured_keep_the_columns(tmp_path):
    contents = contents_of(tmp_path, SHAPES, HARD, fate=lambda job, entry: ("skipped", "why"))
    assert contents.operation_tables["qr"][["orthogonality", "path", "passes"]].isna().all().all()
    assert ([plot.name for plot in contents.plots], len(sentences(contents))) == (["overview"], 1)


@pytest.mark.parametrize("launch", ["eager", "queued"])
def test_the_headline_is_the_eager_pair_on_tall_shapes_of_normal_input(tmp_path, launch):
    contents = contents_of(tmp_path, SHAPES | {"launch": launch}, HARD | {"launch": launch})
    assert (
        "qr (complex128, eager): cholesky_qr has 8.0\u00d7 the speed of cusolver "
        "as a geometric mean over 2 tall shapes; the least is 4.0\u00d7 at 8192\u00d7128, and the "
        "most 16\u00d7 at 8192\u00d7256. The baseline is as fast or faster at 512\u00d7512 "
        "(0.90\u00d7)."
    ) in sentences(contents)
    assert [plot.name for plot in contents.plots] == [
        "overview",
        "roofline",
        "qr_gflops",
        "qr_condition",
    ]
    assert all("; eager launch" in one.caption for one in (*contents.plots, *contents.tables))
    assert set(contents.summary["launch"]) == {"eager", launch}


def test_a_contender_that_can_be_queued_keeps_its_own_pair(tmp_path):
    entry = SHAPES | {"launch": "queued"}
    plotted = plot_of(
        contents_of(tmp_path, entry, contenders=[own("honest", "qr")]), "qr_gflops"
    ).plotted
    assert plotted.groupby("panel")["series"].apply(set).to_dict() == {
        "queued": {"cusolver", "honest"},
        "eager": {"cusolver", "cholesky_qr"},
    }


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ([], {"": "2,496"}),
        ([own("honest", "geqrf")], {"": "2,496", "Honest": "2,496"}),
    ],
)
def test_an_added_eager_pair_leaves_the_macros_to_the_mode_asked_for(
    tmp_path, declared, expected, fails
):
    def fate(job, entry):
        is_failing = fails and entry.contender.origin == "gpuperf" and job.point.n == 512
        return ("failed", "why") if is_failing else factored(job, entry)

    entry = {"operation": "geqrf", "sizes": ["8192x128", 512]}
    contents = contents_of(tmp_path, entry, fate=fate, contenders=declared)
    found = macros(contents.summary)
    highs = {name: rate for name, rate in found.items() if name.endswith("HighGflops")}
    assert highs.pop("gpuperfGeqrfEagerPairHighGflops") == "1,248"
    assert highs.pop("gpuperfGeqrfCholeskyqrHighGflops") == "4,990"
    assert highs == {f"gpuperfGeqrf{name}HighGflops": rate for name, rate in expected.items()}
    rates = [sentence for sentence in sentences(contents) if "GFLOP/s" in sentence]
    assert ["queued)" in one for one in rates] == [True] * len(expected) + [False] * 2
    assert all("(eager)" in one for one in rates[-2:])
    plotted = plot_of(contents, "geqrf_gflops").plotted
    assert f"{plotted.loc[plotted['panel'].str.contains('queued'), 'y'].max():,.0f}" in (
        highs.values()
    )


@pytest.mark.parametrize("status", ["ok", "failed"])
def test_the_eager_pair_of_a_users_contender_has_macros_for_both_modes(tmp_path, status):
    entry = {"operation": "geqrf", "sizes": "8192x128"}
    summary = contents_of(tmp_path, entry).summary
    is_ours = summary["origin"] == "gpuperf"
    summary.loc[is_ours, ["contender", "origin", "status"]] = "mine", "user", status
    summary.loc[is_ours, "flags"] = "not-queued" * (status == "ok")
    found = macros(summary)
    assert found["gpuperfGeqrfQueuedHighGflops"] == "2,496"
    assert found["gpuperfGeqrfEagerHighGflops"] == "1,248"


@pytest.mark.parametrize("flaw", ["wrong on other input", "lower precision"])
def test_only_a_sound_contender_supplies_the_figures_speed_up(tmp_path, flaw):
    def fate(job, entry):
        if entry.contender.origin != "user":
            return factored(job, entry)
        return ("wrong", "why") if job.point.condition and "wrong" in flaw else 1e-6

    declared = own("honest", "qr", **({} if "wrong" in flaw else {"arithmetic": "fp32"}))
    contents = contents_of(tmp_path, SHAPES, HARD, fate=fate, contenders=[declared])
    (axes,) = figure_of(contents, "qr_gflops")[1].axes
    assert len(axes.patches) == 1
    assert texts(axes.texts)[:3] == ["4.0\u00d7", "16\u00d7", "0.90\u00d7"]


@pytest.mark.parametrize(
    ("origin", "status", "why"),
    [
        ("gpuperf", "failed", "failed"),
        ("gpuperf", "skipped", "skipped"),
        ("vendor", "failed", "no baseline"),
    ],
)
@pytest.mark.parametrize("launch", ["eager", "queued"])
def test_findings_name_missing_points_and_break_ranges_there(tmp_path, origin, status, why, launch):
    def fate(job, entry):
        is_hit = job.point.m == 65536 or job.point.condition == 1e4
        return (
            (status, "why") if is_hit and entry.contender.origin == origin else factored(job, entry)
        )

    shapes = SHAPES | {"sizes": ["8192x128", "8192x256", "65536x128"], "launch": launch}
    hard = shapes | {"sizes": "8192x128", "condition": [1e2, 1e4, 1e5, 1e6]}
    contents = contents_of(tmp_path, shapes, hard, fate=fate)
    # As the harness leaves it: a row that was never timed keeps the mode that was asked for.
    for rows in (contents.summary, contents.operation_tables["qr"]):
        rows.loc[(rows["status"] != "ok") & (rows["origin"] == "gpuperf"), "launch"] = launch
    by_shape, by_condition = sentences(contents)[-2:]
    assert by_shape.endswith(f"256. There is no comparison at 65536\u00d7128 ({why}).")
    assert (
        "is 4.0\u00d7 at condition 1e2 (cholesky2 path) and 4.0\u00d7 at condition 1e5 to 1e6 "
        f"(cholesky2 path). There is no comparison at condition 1e4 ({why}). "
    ) in by_condition


def test_the_figure_marks_the_shapes_that_the_baseline_serves_better(tmp_path):
    _, figure = figure_of(contents_of(tmp_path, SHAPES, HARD), "qr_gflops")
    (axes,) = figure.axes
    (band,) = axes.patches
    names = dict(zip(texts(axes.get_yticklabels()), axes.get_yticks(), strict=True))
    assert band.get_center()[1] == pytest.approx(names["512\u00d7512"])
    assert texts(axes.texts)[:3] == ["4.0\u00d7", "16\u00d7", "0.90\u00d7"]
    assert "the vendor is as fast or faster" in texts(figure.legends[0].texts)


def test_a_tall_shape_stays_in_the_figure_when_it_has_other_inputs_too(tmp_path):
    contents = contents_of(tmp_path, SHAPES | {"sizes": ["8192x128", 512]}, HARD)
    assert set(plot_of(contents, "qr_gflops").plotted["x"]) == {"8192\u00d7128", "512\u00d7512"}


@pytest.mark.parametrize("style", ["ieee", "slides"])
def test_the_condition_figure_shows_paths_beside_each_input(tmp_path, style):
    plot, figure = figure_of(contents_of(tmp_path, SHAPES, HARD, style=style), "qr_condition")
    _, time = figure.axes
    assert flaws(figure) == []
    names = texts(figure.axes[0].get_yticklabels())
    assert names == ["normal", "1e2", "1e5", "1e12", "1e15", "helmholtz"]
    assert texts(time.texts)[:6] == [
        *["cholesky2, 2"] * 3,
        "shifted, 3",
        "shifted, 4",
        "householder, 3",
    ]
    ours = plot.plotted[plot.plotted["series"] == "cholesky_qr"].set_index("x")
    assert set(ours.loc[["helmholtz"], "path"]) == {"householder"}


def test_the_condition_finding_has_a_clause_for_each_path(tmp_path):
    assert sentences(contents_of(tmp_path, HARD))[-1] == (
        "qr (complex128, 8192\u00d7128, eager): against cusolver, the speed of "
        "cholesky_qr is 4.0\u00d7 at condition 1e2 to 1e5 (cholesky2 path), 2.0\u00d7 at condition "
        "1e12 to 1e15 (shifted path) and 0.90\u00d7 on helmholtz input (householder path). Its "
        "largest loss of orthogonality is 6.0e-15, at condition 1e15, where the baseline's is "
        "4.0e-15."
    )


def test_a_wrong_condition_is_named_so_and_leaves_no_headline(tmp_path):
    def fate(job, entry):
        is_wrong = entry.contender.origin == "gpuperf" and job.point.condition == 1e15
        return ("wrong", "why") if is_wrong else factored(job, entry)

    contents = contents_of(tmp_path, SHAPES, HARD, fate=fate)
    assert not any("speed of" in sentence for sentence in sentences(contents))
    _, figure = figure_of(contents, "qr_condition")
    axes = figure.axes[0]
    names = dict(zip(axes.get_yticks(), texts(axes.get_yticklabels()), strict=True))
    assert [names[text.xy[1]] for text in axes.texts if text.get_text() == "wrong"] == ["1e15"]


def test_conditions_over_every_shape_are_never_pooled(tmp_path):
    entry = SHAPES | {"input": ["normal", "conditioned"], "condition": [1e3, 1e12]}
    contents = contents_of(tmp_path, entry)
    assert list(plot_of(contents, "qr_gflops").plotted["panel"].unique()) == [
        "normal input",
        "conditioned input, condition 1e3",
        "conditioned input, condition 1e12",
    ]
    found = findings_of(contents.summary, contents.operation_tables)
    means = [one.values["Mean"] for one in found if "Mean" in one.values and one.headline]
    assert means == ["8.0", "8.0", "4.0"]
    assert len({one.topic for one in found}) == len(found)
    page = html.page(contents, [])
    assert "QR with explicit Q complex128 conditioned input condition 1e12<" in page


def test_a_users_figure_can_have_the_condition_as_its_x(tmp_path):
    summary = gpuperf.load_runs(write_run(tmp_path, SHAPES, HARD, fate=factored))
    (axes,) = gpuperf.figure(summary, "qr", x="condition", y="speedup").axes
    ours = pd.Series(*reversed(lines(axes, "CholeskyQR")[0].get_data()))
    assert ours.to_dict() == pytest.approx({1e2: 4, 1e5: 4, 1e12: 2, 1e15: 2})
    assert axes.xaxis.get_major_formatter()(1e12) == "1e12"
