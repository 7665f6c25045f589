"""The launches of split_int8 for one piece of a product. The constants mirror the kernels'."""

import ctypes
from dataclasses import dataclass
from pathlib import Path

from gpuperf.backends.cuda.plan import Hardware, Kernel, Launch, Source
from gpuperf.linalg.fp64 import TYPES
from gpuperf.linalg.gemm.modular.scheme import Scheme
from gpuperf.linalg.gemm.product import MembersArgument, Product, ceil_div
from gpuperf.linalg.placeholders import Address

_FOLDER = Path(__file__).parent
FILES = tuple(_FOLDER / f"{name}.cu" for name in ("survey", "residues", "products", "rebuild"))
TILE, SLICE = 256, 128  # a cluster's side of C, and its step along k
MOST_TERMS = 1 << 16  # Products of two bytes, so many of them, fit 32 bits.
CENSUS_BYTES = 36
_CLUSTER, _STRIP = 2, 32
_SPLIT_BY_A_BLOCK, _REBUILT_BY_A_BLOCK = 2048, 1024  # at a time: elements, and real numbers
_RING_BYTES = 4 * ((TILE // _CLUSTER + TILE) * SLICE + 16)
# More would even out the end, but all must start and stop even when the guard refuses.
_MOST_BLOCKS_PER_SM = 32


class _Factor(ctypes.Structure):
    _fields_ = (
        ("members", MembersArgument),
        *((name, Address) for name in ("planes", "inverse_norms")),
        *((name, ctypes.c_int) for name in ("lines", "padded_lines", "tile_lines")),
        *((name, ctypes.c_int) for name in ("along_k", "conjugated")),
    )


class _Work(ctypes.Structure):
    _fields_ = (
        *((name, _Factor) for name in "ab"),
        ("c", MembersArgument),
        *((name, Address) for name in ("products", "moduli")),
        *((name, ctypes.c_double * 2) for name in ("alpha", "beta")),
        *((name, ctypes.c_int) for name in ("count", "k", "slices")),
    )


@dataclass(frozen=True)
class ModularProduct:
    """Does nothing to C if its guard refuses."""

    product: Product
    scheme: Scheme

    @property
    def _padded(self) -> tuple[int, int, int]:
        product = self.product
        m, n = (ceil_div(side, TILE) * TILE for side in (product.m, product.n))
        return m, n, ceil_div(product.k, SLICE) * SLICE

    @property
    def _regions(self) -> list[int]:
        """The bytes of A's planes and norms, of B's, and of the planes of C."""
        (m, n, k), planes = self._padded, self.scheme.most_planes
        each = m * k * planes, m * 8, n * k * planes, n * 8, m * n * planes
        return [size * self.product.count for size in each]

    @property
    def scratch_bytes(self) -> int:
        return sum(self._regions)

    def time_s(self, hardware: Hardware) -> float:
        """With the fewest moduli. Fitted on an H100, to within about a tenth."""
        product, (m, n, k) = self.product, self._padded
        planes, item_bytes = self.scheme.fewest * product.parts, 8 * product.parts
        of_factors = 2 * item_bytes * (product.m + product.n) * product.k + planes * (m + n) * k
        traffic_bytes = product.count * (of_factors + (planes + item_bytes) * product.m * product.n)
        tiles = m * n // TILE**2 * planes * product.count
        multiplying_s = ceil_div(tiles, hardware.sm_count // _CLUSTER) * (k / SLICE + 2) * 0.6e-6
        # One block of the survey reads only so fast, which counts if there are too few of them.
        idle = max(0, 1 - (m + n) / _STRIP * product.count / hardware.sm_count)
        surveying_s = idle * _STRIP * product.k * item_bytes / 40e9
        return 15e-6 + traffic_bytes / 2.7e12 + multiplying_s + surveying_s

    def launches(self, hardware: Hardware, scratch: int, census: int, verdict: int) -> list[Launch]:
        """`verdict` is the word in which the guard leaves the number of moduli."""
        product, (m, n, k) = self.product, self._padded
        arguments = self._work(scratch, verdict), self.scheme.argument(product.k)
        element, count = TYPES[product.dtype], product.count

        def kernel(name: str, threads: int, shared_bytes: int = 0) -> Kernel:
            return Kernel(
                Source(_FOLDER / f"{name}.cu", f"{name}<{element}>"), threads, shared_bytes
            )

        def over(patches: int, name: str) -> Launch:
            blocks = min(patches * count, _MOST_BLOCKS_PER_SM * hardware.sm_count)
            return Launch(kernel(name, 128), blocks, 0, arguments, overlapping=True)

        tiles = m * n // TILE**2 * count * self.scheme.most_planes
        blocks = min(tiles, hardware.sm_count // _CLUSTER) * _CLUSTER
        multiplying = kernel("products", 288, _RING_BYTES)
        return [
            Launch(
                kernel("survey", 512), (m + n) // _STRIP * count, 0, (*arguments, Address(census))
            ),
            over((m + n) * k // _SPLIT_BY_A_BLOCK, "residues"),
            Launch(multiplying, blocks, _RING_BYTES, arguments, _CLUSTER, overlapping=True),
            over(m * n * product.parts // _REBUILT_BY_A_BLOCK, "rebuild"),
        ]

    def _work(self, scratch: int, verdict: int) -> _Work:
        product, (m, n, k), regions = self.product, self._padded, self._regions
        starts = [scratch + sum(regions[:index]) for index in range(len(regions))]
        along_k, conjugated = product.along_k, [letter == "C" for letter in product.trans]
        sides = (product.m, m, TILE // _CLUSTER), (product.n, n, TILE)
        a, b = (
            _Factor(x.argument(), *starts[2 * i : 2 * i + 2], *sides[i], along_k[i], conjugated[i])
            for i, x in enumerate((product.a, product.b))
        )
        return _Work(
            *(a, b, product.c.argument(), starts[-1], verdict),
            *((x.real, x.imag) for x in (product.alpha, product.beta)),
            *(product.count, product.k, k // SLICE),
        )
