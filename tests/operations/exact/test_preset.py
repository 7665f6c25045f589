from dataclasses import replace

import pytest

from gpuperf.core.device import DeviceInfo
from gpuperf.core.errors import UsageError
from gpuperf.sweep.config import load
from gpuperf.sweep.planning import plan_jobs
from tests.helpers import ROOT, device_info, jobs_for, loaded, measure_here, statuses

SMALL_CARD = DeviceInfo("cuda", "NVIDIA T400", memory_bytes=4 << 30, capability="7.5")


def health(device, **settings):
    layers = load.read_layer(ROOT / "config.yaml"), load.preset_layer("health")
    return plan_jobs(load.load([*layers, load.Layer("test.yaml", settings)]), device)


def test_a_card_gets_every_arithmetic_and_direction_and_nothing_else():
    jobs = health(SMALL_CARD)
    products = [job for job in jobs if job.operation.name == "exact_gemm"]
    arithmetics = [
        x.contender.arithmetic or j.point.arithmetic for j in products for x in j.entries
    ]
    assert sorted(arithmetics) == ["bf16", "fp32", "fp64", "fp8", "tf32"]
    assert all(job.sustained_s for job in products)
    others = [job.point.direction for job in jobs if job not in products]
    assert others == ["within", "to_device", "to_host"]
    assert not any(entry.refusal for job in jobs for entry in job.entries)
    assert max(job.operation.footprint_bytes(job.point) for job in jobs) < 3 << 30


def test_on_the_cpu_every_row_is_measured():
    outcomes = [
        x for job in health(device_info("cpu")) for x in measure_here(replace(job, sustained_s=0))
    ]
    assert len(outcomes) == 4 and statuses(outcomes) == {("ok", "")}


def test_only_contenders_that_are_declared_for_it_join(tmp_path):
    (file := tmp_path / "mine.py").write_text("def f(a, b, c, alpha, beta): ...")
    mine = [{"name": x, "operation": x, "python": f"{file}:f"} for x in ("gemm", "exact_gemm")]
    entries = (x for job in health(SMALL_CARD, contenders=mine) for x in job.entries)
    assert [x.contender.name for x in entries if x.contender.watched] == ["exact_gemm"] * 4


def test_another_operation_beside_it_brings_the_ceilings():
    jobs = health(SMALL_CARD, add_to_sweep={"operation": "sgemm", "sizes": 64})
    assert jobs[0].operation.name == "ceilings"


def test_an_entry_can_be_for_one_kind_of_device():
    entry = {"operation": "sgemm", "sizes": 8}
    jobs = jobs_for("cpu", entry | {"only_on": "CUDA"}, entry | {"only_on": "cpu", "sizes": 9})
    assert [job.point.m for job in jobs] == [9]
    with pytest.raises(UsageError, match="only_on"):
        loaded(entry | {"only_on": "tpu"})
    with pytest.raises(UsageError, match="no entry is for this device, which is cpu"):
        jobs_for("cpu", entry | {"only_on": "cuda"})
