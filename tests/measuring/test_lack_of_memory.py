"""What does not fit is a row with that reason, and no fault."""

from dataclasses import replace

from gpuperf.core.device import DeviceInfo
from gpuperf.measuring.supervisor import Supervisor
from gpuperf.store import rows
from gpuperf.sweep.config import load
from gpuperf.sweep.planning import plan_jobs
from tests.helpers import jobs_for, measure_here, opened, statuses
from tests.report.synthetic import measured

HOG = """
from gpuperf import Operation
from gpuperf.backends.cpu.device import CpuDevice

def inputs(xp, rng, point):
    if point.n == 4:
        CpuDevice.free_bytes = lambda self: -1
    return {"x": rng.standard_normal(point.n)}

hog = Operation("hog", "n", {"dtype": "float64"}, inputs, lambda xp, x: 2 * x)
"""


def test_an_8_gib_card_does_not_support_the_largest_default_points():
    card = DeviceInfo("cuda", "Synthetic GPU", memory_bytes=8 << 30)
    jobs = plan_jobs(load.load([load.default_layer()]), card)
    large = [job for job in jobs if job.operation.footprint_bytes(job.point) > 16 << 30]
    assert [job.point.shape for job in large] == ["1024x1024x1024", "1048576x128", "1048576x128"]
    for job in large:
        ((status, reason),) = statuses(outcomes := measure_here(job, opened("cpu")))
        assert status == "unsupported"
        assert reason.endswith("GiB of memory with its check; the card has 8.0 GiB")
        stored = rows.to_table("run", job, replace(measured(job, lambda *_: 1), outcomes=outcomes))
        assert not any(stored["retriable"].to_pylist())


def test_a_point_that_would_fit_an_empty_card_is_skipped(device, monkeypatch):
    monkeypatch.setattr(type(opened(device)), "free_bytes", lambda self: 1 << 20)
    outcomes = measure_here(*jobs_for(device, {"operation": "geqrf", "sizes": "1000x100"}))
    assert [outcome.status for outcome in outcomes] == ["skipped"] * (3 if device == "cuda" else 2)
    assert "GiB is free" in outcomes[0].reason


def test_a_built_in_contender_without_room_is_skipped_and_a_users_fails():
    def greedy(*arguments):
        raise MemoryError("9 GiB")

    entry = {"operation": "geqrf", "sizes": "40x4"}
    (job,) = jobs_for("cpu", entry)
    baseline, ours = job.entries
    ours = replace(ours, contender=replace(ours.contender, prepare=greedy))
    found = measure_here(replace(job, entries=(baseline, ours)))
    assert statuses(found) == {("ok", ""), ("skipped", "no room for it: 9 GiB")}
    theirs = replace(ours, contender=replace(ours.contender, origin="user"))
    assert statuses(measure_here(replace(job, entries=(theirs,)))) == {
        ("failed", "MemoryError: 9 GiB")
    }


def test_memory_that_earlier_points_left_taken_costs_no_point(tmp_path, monkeypatch):
    """The operation's own code leaves its worker with no memory for another point."""
    (tmp_path / "hog.py").write_text(HOG)
    monkeypatch.chdir(tmp_path)
    jobs = jobs_for("cpu", {"operation": "hog", "sizes": [4, 5]}, operations=["hog.py"])
    with Supervisor() as supervisor:
        assert [statuses(supervisor.measure(job).outcomes) for job in jobs] == [{("ok", "")}] * 2
