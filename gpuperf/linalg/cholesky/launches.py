"""The launches of the kernels in linalg/cholesky/ for one shape. Needs no GPU."""

import ctypes
from ctypes import c_double, c_int, c_int64
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gpuperf.backends.cuda.plan import Hardware, Kernel, Launch, Source
from gpuperf.core.errors import Unsupported
from gpuperf.core.precision import DTYPES
from gpuperf.linalg.cholesky.passes import Rule, shift
from gpuperf.linalg.fp64 import TYPES, require_fp64_mma
from gpuperf.linalg.gemm.product import ceil_div
from gpuperf.linalg.placeholders import Address

FOLDER = Path(__file__).parent
TALLY_BYTES = 24
_MOST_ROWS, _MOST_COLUMNS = 2**30, 2**17  # The kernels index rows and blocks with an int.


class Matrix(ctypes.Structure):
    _fields_ = (("data", Address), ("ld", c_int64), ("rows", c_int), ("cols", c_int))


class Triangle(ctypes.Structure):
    _fields_ = (("lower", Address), ("inverses", Address), ("ld", c_int), ("blocks", c_int))


class _Partials(ctypes.Structure):
    _fields_ = (("data", Address), ("width", c_int), ("count", c_int))


@dataclass(frozen=True)
class GramShape:
    groups: int
    slots: int
    stages: int
    resident: int


@dataclass(frozen=True)
class CholeskyLaunches:
    """For an m x n matrix, m >= n. Its columns are cut into blocks of 8 and panels of blocks."""

    hardware: Hardware
    dtype: str
    m: int
    n: int

    def __post_init__(self) -> None:
        require_fp64_mma(self.hardware)
        if self.m > _MOST_ROWS or self.n > _MOST_COLUMNS:
            raise Unsupported(f"it takes at most {_MOST_ROWS} rows and {_MOST_COLUMNS} columns")

    @property
    def item_bytes(self) -> int:
        return DTYPES[self.dtype].item_bytes

    @property
    def blocks(self) -> int:
        return ceil_div(self.n, 8)

    @cached_property
    def width(self) -> int:
        """Of a panel, in blocks. Registers hold 16; shared memory may hold fewer."""
        widest = 16 if self.hardware.sm_shared_bytes >= 160 << 10 else 8
        return ceil_div(self.blocks, ceil_div(self.blocks, widest))

    @property
    def panels(self) -> list[range]:
        step = 8 * self.width
        return [range(first, min(first + step, self.n)) for first in range(0, self.n, step)]

    @property
    def fuses(self) -> bool:
        """Whether a solve also forms the next Gram matrix."""
        shared_bytes = self._gram_bytes(self._gram_shape(True), True)
        return self.blocks <= 8 and self.hardware.blocks_that_fit(shared_bytes) > 0

    @property
    def square_bytes(self) -> int:
        """Of a Gram matrix, or of a Triangle with its inverses."""
        return 64 * self.blocks * (self.blocks + 1) * self.item_bytes

    @property
    def partial_bytes(self) -> int:
        count = max(self._partials(0, solves).count for solves in {False, self.fuses})
        blocks = len(self.panels) * self.width * (self.width // 2 + 1)
        return int(blocks * count * 64 * self.item_bytes)

    def square(self, address: int, padded: bool = False) -> Matrix:
        side = 8 * self.blocks if padded else self.n
        return Matrix(address, 8 * self.blocks, side, side)

    def triangle(self, address: int, first: int = 0) -> Triangle:
        """From row and column `first` on."""
        ld = 8 * self.blocks
        lower, inverses = (address + x * self.item_bytes for x in (first * (ld + 1), ld**2 + first))
        return Triangle(lower, inverses, ld, self.blocks - first // 8)

    def tall(self, address: int, columns: range | None = None) -> Matrix:
        columns = columns or range(self.n)
        first = address + columns.start * self.m * self.item_bytes
        return Matrix(first, self.m, self.m, len(columns))

    def gram(self, a: int, partials: int, x: int = 0, r: int = 0, solves: bool = False) -> Launch:
        shape, sums = self._gram_shape(solves), self._partials(partials, solves)
        template = self.width, *astuple(shape), str(solves).lower()
        threads, shared_bytes = 32 * self.width * shape.groups, self._gram_bytes(shape, solves)
        blocks = len(self.panels) * sums.count // shape.groups
        arguments = self.tall(a), self.tall(x), self.triangle(r), sums
        return self._launch("gram", "gram", blocks, threads, arguments, template, shared_bytes)

    def judge(
        self, partials: int, solved: bool, g: int, r: int, rule: Rule, tally: int, verdict: int
    ) -> Launch:
        arguments = (
            self._partials(partials, solved),
            self.square(g),
            self.triangle(r),
            (c_double * 3)(*astuple(rule)),
            Address(tally),
            Address(verdict),
        )
        return self._launch("judge", "judge", self.blocks**2, 1024, arguments)

    def cholesky(self, g: int, r: int, tally: int) -> Launch:
        arguments = self.square(g), self.triangle(r), c_double(shift(self.n)), Address(tally)
        return self._launch("factor", "cholesky", self.blocks**2, 32, arguments)

    def solve(self, a: int, x: int, r: int, panel: range, refine: bool) -> Launch:
        warps = 8 if self.width > 8 else 16  # as many as have the registers for a strip
        strips = ceil_div(self.m * self.item_bytes, 128)
        workers = self.hardware.sm_count
        busy = min(warps, ceil_div(strips, workers))
        matrices = self.tall(a, panel), self.tall(x, panel), self.triangle(r, panel.start)
        arguments = *matrices, c_int(refine), c_int(busy)
        blocks, template = min(workers, ceil_div(strips, busy)), (self.width, warps)
        return self._launch(
            "solve", "solve", blocks, 32 * warps, arguments, template, self._packed_bytes
        )

    def chain(self, later: int, earlier: int, out: int, upright: bool) -> Launch:
        """If `upright`, `out` is a plain n x n matrix."""
        target = Matrix(out, self.n, self.n, self.n) if upright else self.square(out, padded=True)
        arguments = self.triangle(later), self.triangle(earlier), target, c_int(upright)
        return self._launch("chain", "chain", self.blocks**2, 32, arguments)

    def dither(self, x: int) -> Launch:
        arguments = Address(x), c_int64(self.m * self.n)
        return self._launch("dither", "dither", 8 * self.hardware.sm_count, 256, arguments)

    def signed_lu(self, q: int, lower: int, upper: int, tally: int) -> Launch:
        top = Matrix(q, self.m, self.n, self.n)
        arguments = top, self.triangle(lower), self.triangle(upper), Address(tally)
        return self._launch("factor", "signed_lu", 2 * self.blocks**2, 32, arguments)

    def reflectors(
        self, lower: int, upper: int, r: int, out: int, squares: int, tau: int
    ) -> list[Launch]:
        """`squares` is as large as a Gram matrix's partial sums."""
        pieces = max(1, min(8 * self.hardware.sm_count // self.n, self.m // 1024))
        factors = self.triangle(lower), self.triangle(upper), Matrix(r, self.n, self.n, self.n)
        shares = Address(squares), c_int(pieces)
        top = *factors, self.tall(out), *shares
        scales = factors[1], *shares, Address(tau)
        return [
            self._launch("reflectors", "reflector_top", self.n * pieces, 256, top),
            self._launch("reflectors", "reflector_tau", self.n, 32, scales),
        ]

    def signs(self, upper: int, q: int, r: int, verdict: int) -> Launch:
        pieces = max(1, min(64 * self.hardware.sm_count // self.n, self.m // 1024))
        matrices = self.triangle(upper), self.tall(q), Matrix(r, self.n, self.n, self.n)
        arguments = *matrices, c_int(pieces), Address(verdict)
        return self._launch("signs", "signs", self.n * pieces, 256, arguments)

    def samples(self, reflectors: bool, signs: bool = False) -> list[Launch]:
        """One launch of each kernel that a factorisation needs, on no memory."""
        found = [self.gram(0, 0, solves=solves) for solves in {False, self.fuses}]
        found += [self.solve(0, 0, 0, self.panels[0], True), self.cholesky(0, 0, 0)]
        found += [self.judge(0, False, 0, 0, Rule(0, 0, 0), 0, 0), self.chain(0, 0, 0, True)]
        found += [self.dither(0)]
        found += [self.signed_lu(0, 0, 0, 0)] if reflectors or signs else []
        found += self.reflectors(0, 0, 0, 0, 0, 0) if reflectors else []
        return found + [self.signs(0, 0, 0, 0)] * signs

    def _launch(
        self,
        file: str,
        name: str,
        blocks: int,
        threads: int,
        arguments: tuple[Any, ...],
        template: tuple[object, ...] = (),
        shared_bytes: int = 0,
    ) -> Launch:
        entry = f"{name}<{', '.join(map(str, (TYPES[self.dtype], *template)))}>"
        kernel = Kernel(Source(FOLDER / f"{file}.cu", entry), threads, shared_bytes)
        return Launch(kernel, blocks, shared_bytes, arguments)

    @property
    def _packed_bytes(self) -> int:
        return self.width * (self.width + 3) // 2 * 64 * self.item_bytes

    def _gram_shape(self, solves: bool) -> GramShape:
        groups = max(1, 8 // self.width)
        slots = 8 * groups * (self.width if solves else 4)
        resident = 2 if self.width <= (4 if solves else 8) else 1
        deep = GramShape(groups, slots, 3, resident)
        fits = self.hardware.blocks_that_fit(self._gram_bytes(deep, solves)) >= resident
        return deep if fits else replace(deep, stages=2)

    def _gram_bytes(self, shape: GramShape, solves: bool) -> int:
        return shape.stages * 8 * self.width * shape.slots * 16 + solves * self._packed_bytes

    def _partials(self, address: int, solves: bool) -> _Partials:
        shape = self._gram_shape(solves)
        tiles = ceil_div(self.m * self.item_bytes, 16 * shape.slots)
        workers = max(1, self.hardware.sm_count * shape.resident // len(self.panels))
        return _Partials(address, self.width, min(tiles, workers) * shape.groups)
