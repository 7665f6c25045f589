"""`gpuperf compile`: build CUDA contenders for any card, without one."""

import re
import sys
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuperf.backends import discovery
from gpuperf.backends.cuda.binary import Binary
from gpuperf.backends.cuda.occupancy import describe
from gpuperf.contenders.arguments import Scope, require_count
from gpuperf.contenders.cuda_code import launched_by
from gpuperf.contenders.cuda_kernel import CudaKernel
from gpuperf.contenders.expressions import Unknown
from gpuperf.contenders.shared_library import Launcher
from gpuperf.core.contender import Built, Contender
from gpuperf.core.errors import CompileError, Unsupported, UsageError
from gpuperf.core.files import file_name
from gpuperf.measuring import printed
from gpuperf.operations.registry import BUILT_IN
from gpuperf.report import written
from gpuperf.sweep.config import load, typed
from gpuperf.sweep.planning import MOST_VARIANTS, matching, own_contenders

_WITHOUT_A_CARD = 90
_SUFFIX_FROM = {"": 0, "a": 90, "f": 100}
# For a file that comes without its launch. Neither can be worked out before a point is known.
_UNKNOWN = "sm_count"


def compile_contenders(
    contender: Annotated[
        list[str] | None,
        typer.Option(help="A name, FILE.cu or FILE.cu:LAUNCHER. Default: all of the config's."),
    ] = None,
    declaration: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="KEY=VALUE", help="Set a key or parameter of it."),
    ] = None,
    arch: Annotated[
        list[str] | None,
        typer.Option(help="Such as sm_80. Repeat it for several. Default: this GPU's, or sm_90."),
    ] = None,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the .ptx and .cubin files here.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="Contenders, over those of ./config.yaml.")
    ] = None,
) -> None:
    """Build CUDA contenders, and print their resources. Needs no GPU."""
    from gpuperf.cli import terminal

    try:
        from gpuperf.backends.cuda import compiler
    except ImportError as error:
        raise UsageError(f"Compiling needs the extra nvrtc, cuda12 or cuda13 ({error}).") from None

    chosen = _chosen(contender or [], typed.changed_keys(declaration), config)
    lines, said, is_well = [], dict[str, str](), True
    for architecture in dict.fromkeys(map(_architecture, arch or [_this_card()])):
        modules = [prepare.sources()[0] for prepare in chosen.values()]
        compiler.compile_ahead(modules, architecture, apart=len(modules) > 1)
        for (name, prepare), module in zip(chosen.items(), modules, strict=True):
            try:
                binary = compiler.compile_kernel(module, architecture)
                kernels = _kernels(prepare, binary, int(re.sub(r"\D", "", architecture)))
            except (CompileError, Unsupported, ValueError) as error:
                said.setdefault(str(error), f"FAILED: {name} for {architecture}: ")
                is_well = False
                continue
            said.setdefault(binary.warnings, f"Compiling {name}:\n")
            if keep:
                _keep(binary, keep / file_name(f"{name}.{architecture}"), bool(module.launcher))
            lines += [
                {"contender": name, "kernel": entry, "arch": architecture}
                | terminal.resources({**built.resources, "occupancy_limit": built.occupancy_limit})
                | {"compiler": built.compiler, "flags": "slow-compiler" * built.is_slow}
                for entry, built in kernels.items()
            ]
    for words, lead in said.items():
        if words:
            print(lead + printed.reason(words), file=sys.stderr)
    if lines:
        terminal.print_lines(lines)
    raise typer.Exit(0 if is_well else 1)


def _this_card() -> str:
    with suppress(UsageError):
        return discovery.resolve("auto").capability or str(_WITHOUT_A_CARD)
    return str(_WITHOUT_A_CARD)


def _architecture(text: str) -> str:
    from gpuperf.backends.cuda import compiler, nvrtc

    known = nvrtc.capabilities()
    found = re.fullmatch(r"(?:sm_?)?(\d{2,3})([af]?)", text.strip().lower().replace(".", ""))
    if not (found and int(found[1]) in known and int(found[1]) >= _SUFFIX_FROM[found[2]]):
        choices = ", ".join(f"sm_{capability}" for capability in known)
        raise UsageError(f"--arch: found {text!r}; {nvrtc.name()} builds for {choices}")
    return f"sm_{found[1]}{found[2]}" if found[2] else compiler.architecture(int(found[1]))


def _chosen(
    given: list[str], keys: dict[str, Any], config: Path | None
) -> dict[str, CudaKernel | Launcher]:
    base = typed.base_layers(config)
    names, declared = typed.declare(base, "sgemm", given, keys)
    for own in declared.get("contenders", ()):
        if not (isinstance(own, dict) and own.get("name") in names):
            continue
        if own.get("library") in given and "operation" not in keys:
            launched = launched_by(Path(own["library"].partition(":")[0]).expanduser())
            own["operation"] = next((x for x in launched if x in BUILT_IN), own["operation"])
        if own.get("cuda") in given:
            own.update({key: own.get(key, _UNKNOWN) for key in ("block", "grid", "arguments")})
    # A config needs a sweep, and nothing here reads it.
    unread = load.Layer("compile", {"sweep": [{"operation": "sgemm", "sizes": 1}]})
    loaded = load.load([unread, *base, load.Layer("compile", declared)])
    known: list[Contender] = [x for some in own_contenders(loaded).values() for x in some]
    try:
        wanted = set[str]().union(*(matching(name, known) for name in names))
    except ValueError as error:
        raise UsageError(f"--contender: {error}") from None
    found: dict[str, CudaKernel | Launcher] = {}
    for one in (one for one in known if one.name in wanted or not names):
        prepare = one.prepare
        if isinstance(prepare, Launcher) or (
            isinstance(prepare, CudaKernel) and not prepare.unmet({})
        ):
            # Two operations may have a contender of one name.
            found[f"{one.name} ({len(found) + 1})" if one.name in found else one.name] = prepare
    if not found:
        raise UsageError("Nothing to compile: give a .cu file with --contender, or declare one.")
    if len(found) > MOST_VARIANTS:
        raise UsageError(f"{len(found):,} variants; the limit is {MOST_VARIANTS:,}. Use --with.")
    return found


def _kernels(prepare: CudaKernel | Launcher, binary: Binary, capability: int) -> dict[str, Built]:
    """What depends on a point's sizes is left out."""
    if isinstance(prepare, Launcher):
        return {x[:60]: describe(binary, x) for x in binary.symbols} or {"": Built(binary.compiler)}
    found, scope = {}, Scope({}, dict(prepare.parameters))
    for launch, source in zip(prepare.launches, prepare.sources(), strict=True):
        if launch.arguments != (_UNKNOWN,):
            require_count(launch.entry, launch.arguments, binary.function(source.entry))
        launch.check(scope)
        threads = dynamic_bytes = None
        with suppress(Unknown):
            dynamic_bytes = scope.integer(launch.shared_bytes)
            threads = prod(scope.integers(launch.block))
        found[source.entry] = describe(binary, source.entry, capability, dynamic_bytes, threads)
    return found


def _keep(binary: Binary, stem: Path, is_library: bool) -> None:
    files = {"ptx": binary.ptx.encode(), "so" if is_library else "cubin": binary.image}
    written.write(stem.parent, {f"{stem.name}.{x}": data for x, data in files.items()}, None)
