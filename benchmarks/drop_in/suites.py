"""NumPy's and CuPy's own tests of matmul, qr and lstsq, with gpuperf.linalg in their place.

    python -m benchmarks.drop_in.suites numpy --arrays cupy
    python -m benchmarks.drop_in.suites cupy --tests cupy-14.2.0/tests     # its source distribution

A test applies if it calls one of the three, and passes with the arrays' own library in our place.
Our kernels get every call that they can take. Other options go to pytest, such as `-n 8`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.drop_in.forcing import force
from gpuperf import linalg

_SETTING = "GPUPERF_DROP_IN"  # the suite, the arrays and whose functions
_FILES = {
    "numpy": ("linalg/tests/test_linalg.py", "_core/tests/test_multiarray.py"),
    "cupy": (
        "cupy_tests/math_tests/test_matmul.py",
        "cupy_tests/linalg_tests/test_decomposition.py",
        "cupy_tests/linalg_tests/test_solve.py",
    ),
}
_CHOSEN = "(TestQR or TestLstsq or TestMatmul) and not operator and not Inplace"


def _through_cupy(function: Callable[..., Any], *arguments: Any, **keys: Any) -> Any:
    """For NumPy's tests, whose arrays go to the GPU and come back."""
    cupy = import_module("cupy")

    def there(x: Any) -> Any:
        return cupy.asarray(x) if isinstance(x, np.ndarray | list) else x

    def back(x: Any) -> Any:
        if isinstance(x, tuple):
            return type(x)(*map(back, x)) if hasattr(x, "_fields") else tuple(map(back, x))
        return x.get()

    found = back(function(*map(there, arguments), **{key: there(x) for key, x in keys.items()}))
    out = keys.get("out", (*arguments, None)[2] if len(arguments) > 1 else None)
    if not isinstance(out, np.ndarray):
        return found
    out[...] = found
    return out


@pytest.fixture(autouse=True)
def _stand_in(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    suite, arrays, whose = os.environ[_SETTING].split()
    tested, owner, depth = import_module(suite), import_module(arrays), [0]
    force(monkeypatch.setattr)

    def replace(name: str, ours: Callable[..., Any]) -> None:
        home, theirs = (x if name == "matmul" else x.linalg for x in (tested, owner))
        original, function = getattr(home, name), ours if whose == "ours" else getattr(theirs, name)
        function = function if suite == arrays else partial(_through_cupy, function)

        def call(*arguments: Any, **keys: Any) -> Any:
            if depth[0]:  # We are calling the library.
                return original(*arguments, **keys)
            request.node.user_properties[:] = [("called", name)]
            depth[0] += 1
            try:
                return function(*arguments, **keys)
            finally:
                depth[0] -= 1

        monkeypatch.setattr(home, name, call)
        if request.cls and getattr(request.cls, name, None) is original:
            monkeypatch.setattr(request.cls, name, staticmethod(call))

    replace("matmul", linalg.matmul)
    replace("qr", linalg.qr)
    replace("lstsq", partial(linalg.lstsq, full=True))
    yield


def _outcomes(setting: str, root: Path, arguments: list[str]) -> dict[str, str]:
    """Of each test that called one of the three: why it failed, or nothing."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", "-q", "-p", __spec__.name, "-c", os.devnull]
        command += [f"--rootdir={root}", "-p", "no:cacheprovider", f"--junitxml={report}"]
        environment = os.environ | {_SETTING: setting}
        subprocess.run([*command, *arguments], env=environment, stdout=sys.stderr, check=False)
        return {
            f"{test.get('classname', '').split('.')[-1]}::{test.get('name')}": "".join(
                x.get("message", "failed") for x in test if x.tag in ("failure", "error")
            )
            for test in ElementTree.parse(report).iter("testcase")
            if test.find("properties") is not None and test.find("skipped") is None
        }


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("suite", choices=_FILES)
    parser.add_argument("--arrays", choices=_FILES, help="by default the suite's own")
    parser.add_argument("--tests", type=Path, default=Path(np.__file__).parent)
    options, others = parser.parse_known_args()
    setting = f"{options.suite} {options.arrays or options.suite}"
    arguments = [*(str(options.tests / x) for x in _FILES[options.suite]), "--tb=no", *others]
    ours = _outcomes(f"{setting} ours", options.tests, [*arguments, "-k", _CHOSEN])
    failed = {name: why for name, why in ours.items() if why}
    names = " or ".join({name.partition("::")[2].partition("[")[0] for name in failed})
    again = [*arguments, "-k", f"{_CHOSEN} and ({names})"]
    theirs = _outcomes(f"{setting} theirs", options.tests, again) if failed else {}
    differences = {name: why for name, why in failed.items() if not theirs.get(name)}
    passed = len(ours) - len(failed)
    others_fail = len(failed) - len(differences)
    print(f"{passed} of {passed + len(differences)} pass; {others_fail} do not apply")
    for name, why in differences.items():
        print(f"{name}: {why.splitlines()[0]}")


if __name__ == "__main__":
    main()
