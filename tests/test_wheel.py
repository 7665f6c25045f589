import site
import subprocess
import sys
import sysconfig
import venv

import pandas as pd

from tests.helpers import ROOT


def test_the_installed_wheel_sweeps_in_an_empty_folder_with_an_awkward_path(tmp_path):
    """Its dependencies are borrowed from this environment, and gpuperf is the wheel's."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True)
    environment, folder = tmp_path / "m\u00f3j env", tmp_path / "r\u00e9sultats d'\u00e9t\u00e9"
    venv.create(environment)
    python = environment / "bin/python"
    install = ["-m", "pip", "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl")]
    subprocess.run([sys.executable, *install], check=True)
    packages = environment / f"lib/python{sysconfig.get_python_version()}/site-packages"
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    folder.mkdir()

    def run(*command):
        return subprocess.check_output(
            command, cwd=folder, env={"PATH": "/usr/bin:/bin"}, text=True
        )

    assert str(packages) in run(python, "-c", "import gpuperf; print(gpuperf.__file__)")
    run(environment / "bin/gpuperf", "init")
    run(environment / "bin/gpuperf", "sweep", "--config", "preset=quick", "device=cpu")
    summary = pd.read_csv(folder / "reports/cpu-quick/tables/summary.csv")
    measured = set(summary.query("status == 'ok'")["operation"])
    assert measured == {"sgemm", "gemm", "batched_gemm", "geqrf", "qr", "lstsq"}
    assert (packages / "gpuperf/operations/gemm/ladder/gemm.cuh").exists()
