"""Targets with `packages` and `modules`, on one machine."""

import json
import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from gpuperf.core.errors import UsageError
from gpuperf.sweep.config import load, nodes
from gpuperf.sweep.config.text import parse_yaml
from gpuperf.sweep.places import is_for_a_cluster
from gpuperf.sweep.runs import plan_runs
from tests.helpers import ROOT, gpuperf, loaded, write_config

SGEMM = {"operation": "sgemm", "sizes": 8}
OLD = "2.3.5"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(*targets, on_cluster=False, **settings):
    config = loaded(SGEMM, targets=[*targets], **{"device": "cpu", **settings})
    return plan_runs(config, on_cluster, {})


def test_the_docs_example_draws_new_over_old_with_two_numpys(tmp_path):
    page = (ROOT / "docs/cluster.md").read_text().partition("## Two library versions")[2]
    example = yaml.safe_load(re.search("```yaml\n(.*?)```", page, re.DOTALL)[1])
    assert load.load([load.Layer("the docs", example)]).config.targets[0].packages
    example["targets"][0]["packages"] = f"numpy=={OLD}"
    del example["sweep"]
    write_config(
        tmp_path,
        {"operation": "geqrf", "sizes": 32, "contenders": "host_lapack"},
        **example,
        run="v",
    )
    done = gpuperf("sweep", "reports/v-new/figures/versions.csv", cwd=tmp_path)
    if "(from versions: none)" in done.stderr:
        pytest.skip("needs pip's index")
    assert done.returncode == 0, done.stderr
    old, new = (pd.read_parquet(f"results/v-{x}/geqrf").iloc[0] for x in ("old", "new"))
    assert [json.loads(x["libraries"])["numpy"] for x in (old, new)] == [OLD, np.__version__]
    (drawn,) = pd.read_csv("reports/v-new/figures/versions.csv")["y"]
    assert drawn == pytest.approx(np.median(old["samples_s"]) / np.median(new["samples_s"]), 1e-3)
    again = plan_runs(load.load(load.layers([], [])), False, {})
    assert [(x.pending, "versions" in x.figures) for x in again] == [(set(), False), (set(), True)]


def test_a_requirement_that_cannot_be_installed_stops_the_plan(monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(UsageError, match=r"(?s)targets: b: .*No matching distribution .*==0\.0\.1"):
        planned("a", {"name": "b", "packages": "numpy==0.0.1"})
    assert not Path("results").exists()


def build_cublas(file, minor):
    file.parent.mkdir(parents=True, exist_ok=True)
    code = f"int cublasGetProperty(int part, int* x) {{ *x = part ? {minor} : 13; return 0; }}"
    command = ["gcc", "-shared", "-xc", "-", f"-Wl,-soname,{file.name}", "-o", file]
    subprocess.run(command, input=code, text=True, check=True)
    return file


def loaded_by(overlay):
    """The cuBLAS that NVIDIA's loader takes. NVRTC must still be found in the main environment."""
    code = (
        "from cuda.pathfinder import load_nvidia_dynamic_lib as load;"
        "from gpuperf.backends.cuda.loaded import vendor_libraries;"
        "load('nvrtc'); load('cublas');"
        "print(vendor_libraries()['cublas'])"
    )
    done = subprocess.check_output([overlay.python, "-c", code], env=overlay.environment())
    return done.decode().strip()


def test_a_targets_cublas_is_the_one_that_is_loaded(tmp_path, monkeypatch):
    pytest.importorskip("cuda.pathfinder")
    monkeypatch.setenv("LD_PRELOAD", str(build_cublas(tmp_path / "usual/libcublas.so.13", 1)))
    with zipfile.ZipFile(wheel := "blas-1-py3-none-any.whl", "w") as archive:
        for name in ("libcublas.so.13", "libcublasLt.so.13"):
            archive.write(build_cublas(tmp_path / name, 2), f"nvidia/cu13/lib/{name}")
        archive.writestr("blas-1.dist-info/METADATA", "Name: blas\nVersion: 1\n")
        archive.writestr("blas-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("blas-1.dist-info/RECORD", "")
    for name in ("a/lib64/libcublas", "a/lib64/libcublasLt", "b/lib64/libcublas"):
        build_cublas(tmp_path / f"{name}.so.13", 3)
    build_cublas(tmp_path / "twelve/lib64/libcublas.so.12", 3)
    monkeypatch.setenv(
        "BASH_FUNC_module%%",
        '() { [ -d "$2" ] || { echo "no module $2" >&2; return 1; }; '
        '[ $1 = unload ] || export CUDA_HOME="$PWD/$2"; }',
    )
    sweeps = planned({"name": "wheel", "packages": wheel}, {"name": "site", "modules": "a"})
    assert [loaded_by(sweep.place.overlay) for sweep in sweeps] == ["13.2.2", "13.3.3"]
    assert planned({"name": "site", "modules": "b"})[0].pending != sweeps[1].pending
    for name, message in {"c": "no module c", "twelve": "mix CUDA 12 and 13"}.items():
        with pytest.raises(UsageError, match=message):
            planned({"name": "site", "modules": name})


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("gpu[08-10,3],big7", "gpu08 gpu09 gpu10 gpu3 big7"),
        (" a, b  c,a,", "a b c"),
        (["r[1-2]n[1, 5].ib", 7], "r1n1.ib r1n5.ib r2n1.ib r2n5.ib 7"),
    ],
)
def test_node_lists(given, names):
    (target,) = loaded(SGEMM, targets={"name": "x", "nodes": given}).config.targets
    assert nodes.expand(target.nodes) == names.split()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"nodes": "gpu[1-4"}, "where a list such as"),
        ({"nodes": "a;b"}, "where a list such as"),
        ({"nodes": None}, "where a list such as"),
        ({"nodes": "gpu[4-1]"}, "runs backwards"),
        ({"nodes": "a[1-999999999]b[1-999999999]"}, "more than 10,000 nodes"),
        ({"packages": "--pre"}, "where a name belongs"),
    ],
)
def test_bad_targets_are_refused(keys, message):
    with pytest.raises(UsageError, match=rf"targets\[0\].*{message}"):
        loaded(SGEMM, targets={"name": "x", **keys})


def test_commas_and_brackets_as_they_are_typed():
    given = parse_yaml("{name: x, packages: [numpy>=2,<2.4, scipy]}", "config")
    assert loaded(SGEMM, targets=given).config.targets[0].packages == ("numpy>=2,<2.4", "scipy")
    with pytest.raises(UsageError, match="in quotes"):
        parse_yaml("{name: x, nodes: gpu[01-04]}", "config")


def test_a_question_mark_inside_braces_is_refused_with_the_fix():
    with pytest.raises(UsageError, match="question mark in quotes"):
        parse_yaml("{title: How fast is it?, operation: qr}", "config")


@pytest.mark.parametrize("device", ["auto", "cuda", "cpu"])
def test_targets_that_only_name_cards_are_never_measured_on_this_machine(device):
    assert is_for_a_cluster(loaded(SGEMM, targets=["h100", "a100"], device=device).config)


@pytest.mark.parametrize(
    ("device", "message"),
    [("auto", "cannot be told from a login node"), ("cuda:each", "needs `nodes`")],
)
def test_a_cluster_must_name_its_device(device, message):
    with pytest.raises(UsageError, match=message):
        planned(on_cluster=True, device=device)
