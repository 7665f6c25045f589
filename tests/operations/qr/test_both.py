"""What holds for both QR operations."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from gpuperf.backends.cpu.device import CpuDevice, CpuTimer
from gpuperf.core.contender import Contender
from gpuperf.core.errors import NotQueueable, UsageError
from gpuperf.core.job import Entry
from gpuperf.core.points import Mode
from gpuperf.core.precision import BLAS_DTYPES
from gpuperf.core.solver import FRESH, MAIN
from gpuperf.linalg.cholesky.paths import Route
from gpuperf.operations.registry import BUILT_IN
from gpuperf.sweep.planning import file_stem
from tests.helpers import (
    device_info,
    jobs_for,
    loaded,
    measure_here,
    opened,
    outcomes_of,
    own,
    point_at,
    statuses,
)

OK = {("ok", "")}
BASELINES = BUILT_IN["qr"].baselines


@pytest.fixture(params=["geqrf", "qr"])
def operation(request):
    return request.param


def baseline_jobs(device, operation, **entry):
    return jobs_for(device, {"operation": operation, "contenders": BASELINES[device], **entry})


def inputs_of(**entry):
    (sweep,) = loaded({"operation": "qr", "sizes": 8, **entry}).config.sweep
    found = [(point.input, point.condition) for point in sweep.points(BUILT_IN["qr"])]
    assert len(found) == sweep.point_count(BUILT_IN["qr"])
    return found


def test_a_condition_implies_its_input_and_multiplies_no_other():
    assert inputs_of() == [("normal", None)]
    assert inputs_of(condition="1e12") == [("conditioned", 1e12)]
    assert inputs_of(input=["normal", "conditioned", "helmholtz"], condition=[1, "1e4", 1e4]) == [
        ("normal", None),
        ("conditioned", 1),
        ("conditioned", 1e4),
        ("helmholtz", None),
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"input": "conditioned"}, "needs a `condition`"),
        ({"input": "helmholtz", "condition": 10}, "for `input: conditioned`, not helmholtz"),
        ({"condition": 0.5}, "from 1 to 1e\\+15"),
        ({"condition": "1e16"}, "found 1e16"),
        ({"condition": "nan"}, "finite number"),
        ({"condition": []}, "it is empty"),
        ({"condition": [10, 1e8], "dtype": ["float64", "c64"]}, "complex64 holds at most 1e\\+06"),
        ({"condition": 10, "sizes": [8, "8x1"]}, "one row or column"),
        ({"operation": "sgemm", "condition": 10}, "sgemm has no axis `condition`"),
        ({"operation": "sgemm", "input": "conditioned"}, "sgemm does not take conditioned"),
    ],
)
def test_a_condition_that_cannot_be_met_is_refused(entry, message):
    with pytest.raises(UsageError, match=message):
        inputs_of(**entry)


def test_each_condition_has_its_own_label_and_file(operation):
    entry = {"sizes": "9x8", "input": ["normal", "conditioned"]}
    jobs = baseline_jobs("cpu", operation, condition=[1e12, 1234567, 1234568], **entry)
    assert [job.point.label.removeprefix(f"{operation} complex128 9x8") for job in jobs] == [
        "",
        " input=conditioned condition=1e+12",
        " input=conditioned condition=1234567.0",
        " input=conditioned condition=1234568.0",
    ]
    assert len(set(map(file_stem, jobs))) == 4


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_the_vendor_passes_on_every_input(device, operation, dtype):
    entry = {"dtype": dtype, "sizes": ["3000x40", "40x300"], "input": ["conditioned", "helmholtz"]}
    hardest = 1e15 if dtype in ("float64", "complex128") else 1e6
    for job in baseline_jobs(device, operation, condition=hardest, **entry):
        assert statuses(measure_here(job)) == OK, job.point.label


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["complex128", "float32"])
def test_cusolver_passes_at_a_million_rows_of_one_sign(operation, dtype):
    (job,) = baseline_jobs("cuda", operation, dtype=dtype, sizes="1048576x32", input="helmholtz")
    assert statuses(measure_here(job)) == OK


def test_normal_input_keeps_its_seeds(device, operation):
    on = opened(device)
    problem = BUILT_IN[operation].problem(on, point_at(operation, "complex64", 9, 4), 3)
    for case, seed in ((MAIN, 6), (FRESH, 7)):
        problem.load(case)
        expected = on.normal((4, 9), "complex64", seed)
        np.testing.assert_array_equal(on.to_host(problem.input), on.to_host(expected))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("size", ["20000x32", "32x20000", "400", "8"])
def test_the_footprint_covers_making_and_checking_each_input(operation, dtype, size, monkeypatch):
    # The guard zones' allowance would hide everything at these sizes.
    monkeypatch.setattr("gpuperf.backends.buffers._GUARD_BYTES", (512, 512))
    monkeypatch.setattr("gpuperf.operations.qr.common.MOST_GUARD_BYTES", 1 << 16)
    measure_here(*baseline_jobs("cpu", operation, sizes=2))  # imports the libraries
    entry = {"dtype": dtype, "sizes": size, "input": ["conditioned", "helmholtz"], "cache": "hot"}
    entry |= {"batch": 300} if size == "8" else {}
    for job in baseline_jobs("cpu", operation, condition=100, **entry):
        tracemalloc.start()
        outcomes, peak_bytes = measure_here(job), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert statuses(outcomes) == OK
        assert peak_bytes < job.operation.footprint_bytes(job.point), job.point.label


def test_a_users_geqrf_is_checked_in_every_timed_call():
    (outcome,) = outcomes_of("cpu", own("geqrf_skips_some_calls", "geqrf", "qr_contenders.py"), 9)
    assert "a timed call did not" in outcome.reason


class Waits:
    """The baseline's work, then a wait on the host, like an adaptive contender's decision."""

    def __init__(self, device, call):
        self._device, self._call = device, call

    def __call__(self):
        returned = self._call()
        if self._device.kind == "cuda":
            self._device.xp.cuda.get_current_stream().record().synchronize()
        else:
            self._device.timer.waited = True
        return returned

    def trace(self):
        return Route(3).details()


class Queue(CpuTimer):
    """Stands in for a GPU's timer. Its graphs replay a QR into the captured call's arrays."""

    waited, a = False, None

    def launcher(self, issue, launch):
        self.waited = False
        captured = issue()
        if self.waited:
            raise NotQueueable("it synchronises")

        def replay():
            captured[0][...], captured[1][...] = np.linalg.qr(self.a)

        return replay if launch == "graph" and self.a is not None else issue


def queueing_host():
    host = CpuDevice(device_info("cpu"))
    host.timer = Queue()
    return host


def with_entries(job, contenders, modes):
    return replace(job, entries=tuple(Entry(c, 1, mode) for c in contenders for mode in modes))


@pytest.mark.parametrize("launch", ["queued", "graph", "eager"])
def test_a_contender_that_waits_is_timed_eagerly_and_names_its_path(device, operation, launch):
    (job,) = baseline_jobs(device, operation, sizes="300x20")
    baseline = job.entries[0].contender
    waits = Contender("waits", lambda on, operands: Waits(on, baseline.prepare(on, operands)))
    job = with_entries(job, [baseline, waits], [Mode(launch, "cold")])
    outcomes = measure_here(job, queueing_host() if device == "cpu" else None)
    rows = {(one.entry.contender.name, one.entry.mode.launch): one for one in outcomes}
    assert {one.status for one in outcomes} == {"ok"}
    assert set(rows) == {(baseline.name, launch), (baseline.name, "eager"), ("waits", "eager")}
    ours = rows["waits", "eager"]
    assert ("not-queued" in ours.flags) == (launch != "eager")
    assert ours.details["path"] == [2] * len(ours.samples)
    assert ours.details["passes"] == [3] * len(ours.samples)
    assert "path" not in rows[baseline.name, "eager"].details


@pytest.mark.parametrize("origin", ["user", "gpuperf"])
def test_each_graph_is_judged_by_the_arrays_that_its_own_capture_returned(origin):
    host = queueing_host()

    def prepare(device, operands):
        host.timer.a = operands.a
        return lambda: np.linalg.qr(operands.a)

    modes = [Mode("graph", "cold"), Mode("graph", "hot"), Mode("eager", "cold")]
    (job,) = baseline_jobs("cpu", "qr", sizes="60x20")
    outcomes = measure_here(with_entries(job, [Contender("new", prepare, origin)], modes), host)
    assert [one.entry.mode for one in outcomes] == modes
    assert statuses(outcomes) == OK
