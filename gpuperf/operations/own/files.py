"""Running the file of a user's operation."""

import sys
from contextlib import AbstractContextManager, chdir, nullcontext, redirect_stdout
from pathlib import Path
from types import ModuleType

from gpuperf.checking.modules import is_module
from gpuperf.contenders.modules import FOLDERS, execute, place_of
from gpuperf.core.errors import OperationFault
from gpuperf.core.operation import Operation


def executed(file: Path) -> ModuleType:
    """Afresh, with the same weights in its modules each time. Raises OperationFault."""
    had_torch, module = "torch" in sys.modules, _executed(file)
    operations = (x for x in vars(module).values() if isinstance(x, Operation))
    is_unseeded = not had_torch and any(is_module(x.reference) for x in operations)
    return _executed(file) if is_unseeded else module


def _executed(file: Path) -> ModuleType:
    path = file.resolve()
    FOLDERS.forget(path.parent)
    FOLDERS.enter(path.parent)
    try:
        # What it prints must not end up in a table that goes to standard output.
        with redirect_stdout(sys.stderr), chdir(Path.cwd()), _seeded():
            return execute(path)
    except (Exception, SystemExit) as error:
        cause = error.msg if isinstance(error, SyntaxError) else error
        place = place_of(error, file, path.parent)
        raise OperationFault(f"{place}: {type(error).__name__}: {cause}") from None
    finally:
        FOLDERS.enter(None)


def _seeded() -> AbstractContextManager[None]:
    if "torch" not in sys.modules:
        return nullcontext()
    from gpuperf.checking.tensors import seeded_generators

    return seeded_generators(0)
