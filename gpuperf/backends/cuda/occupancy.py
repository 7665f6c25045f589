"""How many of an SM's warps a kernel can keep resident, and what limits that. Needs no GPU."""

from gpuperf.backends.cuda.binary import Binary
from gpuperf.core.contender import Built

# Of one SM, by compute capability: threads, blocks, and KiB of shared memory.
_SM = {
    70: (2048, 32, 96),
    75: (1024, 16, 64),
    80: (2048, 32, 164),
    86: (1536, 16, 100),
    87: (1536, 16, 164),
    89: (1536, 24, 100),
    **dict.fromkeys((90, 100, 103), (2048, 32, 228)),
    110: (1536, 24, 228),
    **dict.fromkeys((120, 121), (1536, 24, 100)),
}
_WARP = 32
# An SM's registers lie in four files, and a warp takes them in units from one.
_FILES, _FILE_REGISTERS, _REGISTER_UNIT = 4, 16384, 256


def _rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def occupancy(
    capability: int, threads: int, registers: int, shared_bytes: int
) -> tuple[float, str] | None:
    """None for a card that the table lacks."""
    if capability not in _SM:
        return None
    most_threads, most_blocks, shared_kib = _SM[capability]
    block_threads = _rounded_up(threads, _WARP)
    warp_registers = _rounded_up(max(registers, 1) * _WARP, _REGISTER_UNIT)
    unit, drivers_bytes = (128, 1024) if capability >= 80 else (256, 0)
    blocks = {
        "warps": most_threads // block_threads,
        "blocks": most_blocks,
        "registers": _FILES * (_FILE_REGISTERS // warp_registers) * _WARP // block_threads,
        "shared memory": shared_kib
        * 1024
        // max(_rounded_up(shared_bytes, unit) + drivers_bytes, 1),
    }
    limit = min(blocks, key=blocks.__getitem__)
    return blocks[limit] * block_threads / most_threads, limit


def describe(
    binary: Binary,
    entry: str,
    capability: int = 0,
    dynamic_bytes: int | None = None,
    threads: int | None = None,
) -> Built:
    """Leaves out what depends on a part of the launch that is not known."""
    function, limit = binary.function(entry), None
    resources: dict[str, float] = {
        "registers": function.registers,
        "spill_bytes": function.spill_bytes,
    }
    if dynamic_bytes is not None:
        resources["shared_bytes"] = shared_bytes = function.shared_bytes + dynamic_bytes
        if threads and (found := occupancy(capability, threads, function.registers, shared_bytes)):
            resources["occupancy"], limit = found
    return Built(binary.compiler, resources, limit, binary.is_slow, binary.warnings)
