import gc
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from gpuperf.core.errors import Wrong
from gpuperf.core.solver import MAIN
from gpuperf.operations.exact import bandwidth, patterns
from tests.helpers import jobs_for, measure_here, opened, statuses

WORDS = 1 << 17  # in a MiB
ON_A_GPU = [pytest.param("cuda", x, marks=pytest.mark.gpu) for x in ("to_device", "to_host")]
EACH = [("cpu", "within"), pytest.param("cuda", "within", marks=pytest.mark.gpu), *ON_A_GPU]


def outcome_of(device, direction, change=lambda call, problem, number: call(), **entry):
    """The baseline's, with `change` in place of each call."""
    (job,) = jobs_for(
        device, {"operation": "bandwidth", "sizes": 1, "direction": direction} | entry
    )
    (honest,), numbers = job.entries, count()

    def prepare(on, problem):
        call = honest.contender.prepare(on, problem)
        return lambda: change(call, problem, next(numbers))

    changed = replace(honest, contender=replace(honest.contender, prepare=prepare))
    (outcome,) = measure_here(replace(job, entries=(changed,)))
    gc.collect()
    opened(device).clear()
    return outcome


@pytest.mark.parametrize(("kind", "direction"), EACH)
def test_one_flipped_bit_in_one_timed_copy_is_wrong(kind, direction):
    def change(call, problem, number):
        call()
        if number == 3:
            problem.device.synchronize()
            problem.target[-1:] ^= np.uint64(1 << 40)

    outcome = outcome_of(kind, direction, change, launch="eager")
    assert outcome.status == "wrong"
    assert "a timed call did not: a copy differs from its source, in 1 word of" in outcome.reason
    assert outcome.reason.endswith("(bit 40 differs)")


def test_a_copy_that_is_left_out_is_wrong_though_an_earlier_one_was_made():
    outcome = outcome_of("cpu", "within", lambda call, problem, number: number == 3 or call())
    assert outcome.status == "wrong" and f"in {WORDS:,} words" in outcome.reason


def test_the_cpu_has_no_link():
    (job,) = jobs_for("cpu", {"operation": "bandwidth", "sizes": 1, "direction": "to_host"})
    assert statuses(measure_here(job)) == {("unsupported", "it needs an NVIDIA GPU")}


@pytest.fixture
def solver(monkeypatch):
    """With room for three copies, as a GPU has for many."""
    sides = [np.empty(3 * WORDS, np.uint64) for _ in range(2)]
    monkeypatch.setattr(bandwidth, "_allocate", lambda device, point: sides)
    (job,) = jobs_for("cpu", {"operation": "bandwidth", "sizes": 1})
    (problem := bandwidth.BandwidthProblem(opened("cpu"), job.point, 0)).load(MAIN)
    (bound := problem.bind(job.entries[0].contender, 1)).arm(0)
    return bound, sides


def test_the_calls_go_round_all_of_the_memory(solver):
    bound, (sources, targets) = solver
    assert len(np.unique([sources, targets])) == 6 * WORDS
    for _ in range(7):
        bound.issue()
        bound.audit()
    bound.settle()
    assert (targets == ~sources).all()


def stuck_at_0(sides):
    sides[1][-1:] &= ~np.uint64(8)


def stuck_at_1(sides):
    sides[1][-1:] |= np.uint64(8)


def two_addresses_of_one_cell(sides):
    sides[0][-1] = sides[1][-1]


@pytest.mark.parametrize("fault", [stuck_at_0, stuck_at_1, two_addresses_of_one_cell])
def test_bad_memory_is_found_where_no_call_has_copied(solver, monkeypatch, fault):
    bound, sides = solver
    bound.issue()
    assert bound.judge(None).details == {"tested_bytes": 6 << 20}
    rewrite = patterns.Writer.rewrite
    monkeypatch.setattr(patterns.Writer, "rewrite", lambda *given: (rewrite(*given), fault(sides)))
    bound.arm(0)
    bound.issue()
    with pytest.raises(Wrong, match="does not keep what is written to it"):
        bound.judge(None)


@pytest.mark.gpu
def test_most_of_the_free_memory_is_tested_and_a_graph_is_declined():
    opened("cuda").clear()
    free_bytes = opened("cuda").free_bytes()
    outcome = outcome_of("cuda", "within", sizes=64, launch="graph")
    assert (outcome.status, outcome.entry.mode.launch) == ("ok", "eager")
    assert 0.4 * free_bytes < outcome.details["tested_bytes"][0] < free_bytes
