"""Kernels in a CUDA source file, with how to launch them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from gpuperf.backends.buffers import FINITE_BYTE, NAN_BYTE, Guarded, address
from gpuperf.backends.cuda.plan import Kernel, Launch, Source, three
from gpuperf.contenders.arguments import WORKSPACE, Encoded, Scope, TensorMap
from gpuperf.contenders.cuda_code import CudaCode
from gpuperf.contenders.expressions import Unknown, is_false
from gpuperf.core.contender import Built, Call, Operands, Pointer
from gpuperf.core.errors import Skipped, Unsupported

_MAX_GRID = (2**31 - 1, 65535, 65535)
_HOPPER, _MOST_CLUSTER, _MOST_THREADS = 90, 16, 1024
# A contender is prepared once for each alpha and beta, and one call runs at a time.
_workspaces: WeakValueDictionary[object, Guarded] = WeakValueDictionary()


@dataclass(frozen=True)
class KernelLaunch:
    entry: str
    block: tuple[str, ...]  # expressions, like the rest
    grid: tuple[str, ...]
    arguments: tuple[str, ...]
    shared_bytes: str = "0"
    cluster: tuple[str, ...] = ()

    def check(self, scope: Scope, most_threads: int = _MOST_THREADS) -> None:
        """What no card can launch, of the parts that the scope decides."""
        for key, most, unit in (
            ("block", most_threads, "threads"),
            ("cluster", _MOST_CLUSTER, "blocks"),
        ):
            with suppress(Unknown):
                sides = scope.integers(getattr(self, key))
                if sides and (min(sides) < 1 or prod(sides) > most):
                    raise Unsupported(f"its {key} is {sides}, and it can have 1 to {most} {unit}")
        with suppress(Unknown):
            if (shared_bytes := scope.integer(self.shared_bytes)) < 0:
                raise Unsupported(f"its shared memory is {shared_bytes} bytes")

    def at(self, card: Any, source: Source, scope: Scope) -> Launch:
        block, grid, cluster = map(scope.integers, (self.block, self.grid, self.cluster))
        if cluster and card.hardware.capability < _HOPPER:
            raise Unsupported("clusters need compute capability 9.0")
        loaded, shared_bytes = card.load(source), scope.integer(self.shared_bytes)
        self.check(scope, loaded.most_threads)
        if not all(1 <= side <= most for side, most in zip(grid, _MAX_GRID, strict=False)):
            raise Unsupported(f"its grid is {grid} at this size, which CUDA cannot launch")
        if any(side % part for side, part in zip(three(grid), cluster, strict=False)):
            raise Unsupported(
                f"its grid is {grid} at this size: no multiple of its cluster {cluster}"
            )
        total_bytes = shared_bytes + loaded.function.shared_bytes
        if total_bytes > card.most_shared_bytes:
            raise Unsupported(
                f"it needs {total_bytes} bytes of shared memory, "
                f"and this card gives a block {card.most_shared_bytes}"
            )
        arguments = scope.arguments(self.entry, self.arguments, loaded.function)
        kernel = Kernel(source, block, shared_bytes)
        return Launch(kernel, grid, shared_bytes, arguments, cluster or None)


@dataclass(frozen=True)
class CudaKernel:
    code: CudaCode
    launches: tuple[KernelLaunch, ...]
    requires: tuple[str, ...] = ()
    parameters: tuple[tuple[str, int], ...] = ()
    tensor_maps: tuple[TensorMap, ...] = ()
    workspace_bytes: str | None = None
    workspace_zeroed: str = "false"  # or true, for before each call, or once

    def sources(self) -> list[Source]:
        """One for each launch."""
        # A parameter that an entry names is a template argument; any other is a macro.
        entries, macros = [launch.entry for launch in self.launches], {}
        for name, value in self.parameters:
            before, entries = entries, [re.sub(rf"\b{name}\b", str(value), x) for x in entries]
            if entries == before:
                macros[name] = value
        together = tuple(dict.fromkeys(entries)) if len({*entries}) > 1 else ()
        return [replace(self.code.source(x, macros), together=together) for x in entries]

    def unmet(self, known: Mapping[str, int]) -> str | None:
        """Why it is unsupported, if its parameters and these values already say so."""
        values = {**known, **dict(self.parameters)}
        return next((f"it requires {x}" for x in self.requires if is_false(x, values)), None)

    def __call__(self, device: Any, operands: Operands) -> Call:
        card = device.card
        scope = Scope(
            {"sm_count": card.hardware.sm_count, **operands.named()}, dict(self.parameters)
        )
        for condition in self.requires:
            if not scope.integer(condition):
                raise Unsupported(f"it requires {condition}")
        if self.tensor_maps and card.hardware.capability < _HOPPER:
            raise Unsupported("tensor maps need compute capability 9.0")
        kept: list[object] = [operands]
        if workspace := self._workspace(device.xp, scope):
            scope.named[WORKSPACE] = Pointer(address(workspace.array))
        for declared in self.tensor_maps:
            content = scope.encode(declared)
            kept.append(copy := device.xp.asarray(np.frombuffer(content, np.uint8)))
            scope.named[declared.name] = Encoded(content, address(copy))
        pairs = zip(self.launches, self.sources(), strict=True)
        start = card.starter([launch.at(card, source, scope) for launch, source in pairs], kept)
        if not workspace:
            call: Call = start
            return call
        return _WithWorkspace(start, start.built, workspace, self.workspace_zeroed == "true")

    def _workspace(self, xp: Any, scope: Scope) -> Guarded | None:
        if self.workspace_bytes is None:
            return None
        if (size_bytes := scope.integer(self.workspace_bytes)) < 0:
            raise Unsupported(f"its workspace is {size_bytes} bytes at this size")
        is_kept = self.workspace_zeroed == "once"
        if (workspace := _workspaces.get(key := (size_bytes, is_kept and self))) is None:
            try:
                workspace = Guarded(xp, "its workspace", (size_bytes,), np.uint8, FINITE_BYTE)
            except MemoryError:
                raise Skipped(
                    f"no room for its workspace of {size_bytes / 2**30:.1f} GiB"
                ) from None
            workspace.array.fill(0 if is_kept else NAN_BYTE)
            _workspaces[key] = workspace
        return workspace


@dataclass(frozen=True)
class _WithWorkspace:
    start: Call
    built: Built
    workspace: Guarded
    zeroes: bool

    def __call__(self) -> None:
        if self.zeroes and (array := self.workspace.array).nbytes:
            array.data.memset_async(0, array.nbytes)
        self.start()

    def inspect(self) -> None:
        self.workspace.check_guards()
