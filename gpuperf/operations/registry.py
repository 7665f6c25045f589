"""The one door for operations: the built-in ones, and those in users' files."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.core.operation import Operation
from gpuperf.core.presentation import Presentation
from gpuperf.operations.ceilings import definition as ceilings
from gpuperf.operations.exact import bandwidth
from gpuperf.operations.exact import gemm as exact_gemm
from gpuperf.operations.exact.figures import BANDWIDTH, EXACT_GEMM
from gpuperf.operations.gemm import any_dtype, batched, sgemm
from gpuperf.operations.gemm.figures import BATCHED, GEMM, SGEMM
from gpuperf.operations.lstsq import definition as lstsq
from gpuperf.operations.lstsq.figures import LSTSQ
from gpuperf.operations.memory import definition as memory
from gpuperf.operations.memory.figures import MEMORY
from gpuperf.operations.qr import explicit, geqrf
from gpuperf.operations.qr.figures import GEQRF, QR

Operations = Mapping[str, Operation]


def _built_in(module: ModuleType) -> Operation:
    operation: Operation = module.OPERATION
    return replace(operation, sources=(Path(module.__file__ or ""), *operation.sources))


BUILT_IN: Operations = {
    module.OPERATION.name: _built_in(module)
    for module in (sgemm, any_dtype, batched, explicit, geqrf, lstsq, memory, exact_gemm, bandwidth)
}
# Apart from the operations, so that an edit of a figure measures nothing again.
_PRESENTATIONS = {"sgemm": SGEMM, "gemm": GEMM, "batched_gemm": BATCHED, "qr": QR, "geqrf": GEQRF}
_PRESENTATIONS |= {"lstsq": LSTSQ, "memory": MEMORY}
_PRESENTATIONS |= {"exact_gemm": EXACT_GEMM, "bandwidth": BANDWIDTH}
# Measured once in each run on a GPU, for the roofline.
CEILINGS, CEILINGS_POINT = _built_in(ceilings), ceilings.POINT
# Their results or tables would take the place of others.
_TAKEN = (CEILINGS.name, "summary")


def presentation_of(name: str, origin: str | None) -> Presentation:
    """A user's operation has the general one, even under a built-in name."""
    known = None if origin == "user" else _PRESENTATIONS.get(name)
    return known or Presentation(name)


def in_file(file: Path) -> list[Operation]:
    """Raises UsageError, with the file and line."""
    from gpuperf.operations.own import definition

    found = definition.read(file)
    for operation in found:
        if values.folded(operation.name) in _TAKEN:
            raise UsageError(f"{file}: the name {operation.name!r} is taken; choose another")
    return found


def with_files(files: Iterable[Path]) -> Operations:
    """A user's operation replaces a built-in one of its name."""
    theirs: dict[str, tuple[Path, Operation]] = {}
    for file in {file.resolve(): file for file in files}.values():
        for operation in in_file(file):
            if earlier := theirs.get(name := values.folded(operation.name)):
                raise UsageError(
                    f"{file}: {earlier[0]} has an operation {operation.name!r} too; rename one"
                )
            theirs[name] = file, operation
    kept = {name: operation for name, operation in BUILT_IN.items() if name not in theirs}
    return kept | {operation.name: operation for _, operation in theirs.values()}
