"""A float32 sum that is cut along k into layers, which linalg/gemm/add_layers.cu adds up."""

from ctypes import c_int
from dataclasses import dataclass, replace

from gpuperf.backends.cuda.plan import Hardware, Kernel, Launch, Source
from gpuperf.linalg.gemm.product import FOLDER, ITEM_BYTES, Matrices, Product, ceil_div
from gpuperf.linalg.placeholders import Address

FILE = FOLDER / "add_layers.cu"
_THREADS, _MOST_SHARERS, _LAYERS_A_THREAD = 256, 8, 8
# Fitted on an H100: for the launch, and for writing an element of a layer and reading it again.
_LAUNCH_CYCLES, _ELEMENT_CYCLES = 4500, 0.5


@dataclass(frozen=True)
class Layers:
    hardware: Hardware
    product: Product
    count: int

    @property
    def scratch_bytes(self) -> int:
        return self.count * self.product.m * self.product.n * ITEM_BYTES

    def written_to(self, scratch: int) -> Product:
        """The product, with the layers in place of C."""
        m, n = self.product.m, self.product.n
        return replace(self.product, c=Matrices(scratch, m, m * n), alpha=1.0, beta=0.0)

    def adding(self, scratch: int) -> Launch:
        sharers = min(1 << (self.count // _LAYERS_A_THREAD).bit_length(), _MOST_SHARERS)
        kernel = Kernel(Source(FILE, "add_layers"), (_THREADS // sharers, sharers))
        blocks = ceil_div(self.product.m * self.product.n, _THREADS // sharers)
        arguments = Address(scratch), c_int(self.count), self.product.result_argument()
        return Launch(kernel, blocks, 0, arguments, overlapping=self.hardware.capability >= 90)


def cycles(hardware: Hardware, elements: int) -> float:
    """What layers of this many elements in all add to a product."""
    return _LAUNCH_CYCLES + elements / hardware.sm_count * _ELEMENT_CYCLES
