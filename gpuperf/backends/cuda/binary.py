"""What a compiler gives, and what its PTX and its log tell of each kernel."""

import re
from dataclasses import dataclass
from functools import cached_property

from gpuperf.core.errors import CompileError

_WIDE_SHARED = re.compile(r"\b(ld|st|atom|red)[\w.]*\.shared\S*\s[^;]*\[%rd")
_CHATTER = re.compile(
    r"^(ptxas info +: (?!\(C\d)|.* bytes stack frame|Remark: The warnings|\s*$).*\n?", re.M
)


@dataclass(frozen=True)
class Function:
    symbol: str
    parameter_bytes: tuple[int, ...]
    parameter_kinds: str  # a letter each, as in PTX: f, u or s, or b for a structure
    registers: int
    spill_bytes: int  # that a thread stores
    shared_bytes: int  # static


@dataclass(frozen=True)
class Binary:
    image: bytes  # a cubin, or a shared library
    compiler: str  # its name and version
    ptx: str
    log: str
    symbols: dict[str, str]  # by entry

    @cached_property
    def warnings(self) -> str:
        return without_chatter(self.log)

    @cached_property
    def is_slow(self) -> bool:
        """Whether nvcc would have made better code."""
        return widens_shared_addresses(self.compiler) and bool(_WIDE_SHARED.search(self.ptx))

    def function(self, entry: str) -> Function:
        symbol = re.escape(self.symbols[entry])
        if not (signature := re.search(rf"\.entry\s+{symbol}\s*\(([^)]*)\)", self.ptx)):
            raise CompileError(f"{entry} is not a __global__ function")
        types = re.findall(r"\.param\b[^,]*?\.([usbf])(\d+)\b[^,\[]*(?:\[(\d+)\])?", signature[1])
        report = re.search(rf"(?s)properties for {symbol}\n.*?Used \d+ registers[^\n]*", self.log)
        if not report:
            raise CompileError(f"{self.compiler} reported no resources for {entry}")

        def count(unit: str) -> int:
            return int(found[1]) if (found := re.search(rf"(\d+) {unit}", report[0])) else 0

        return Function(
            self.symbols[entry],
            tuple(int(bits) // 8 * int(times or 1) for _, bits, times in types),
            "".join(kind for kind, *_ in types),
            *map(count, ("registers", "bytes spill stores", "bytes smem")),
        )


def widens_shared_addresses(compiler: str) -> bool:
    """To 64 bits, which costs registers and up to a fifth of a kernel's speed."""
    name, version = compiler.split()
    return name == "NVRTC" and tuple(map(int, version.split("."))) < (13, 1)


def without_chatter(log: str) -> str:
    """Errors, warnings and ptxas's numbered notes, such as that wgmma had to be serialised."""
    return _CHATTER.sub("", log).strip()
