"""The names of the columns, which no axis may take."""

# Every result has these, empty where its operation lacks one. Any other axis adds a column.
COMMON_AXES = ("dtype", "batch", "trans", "alpha", "beta", "input", "condition")
COMMON: dict[str, type] = {
    "dtype": str,
    **dict.fromkeys(("m", "n", "k", "batch"), int),
    "trans": str,
    **dict.fromkeys(("alpha", "beta"), float),
    "input": str,
    "condition": float,
}
# Which columns are a row's sizes and which its other axes, with commas between the names.
LAYOUT = ("size_names", "axis_names")

# A new column goes to the end, so that programs which count columns keep working.
SUMMARY = [
    *("run", "device", "operation", *COMMON, "contender", "origin", "arithmetic", "streams"),
    *("launch", "cache", "status", "reason", "flags", "time_s", "time_low_s", "time_high_s"),
    *("gflops", "gflops_low", "gflops_high", "baseline", "speedup", "speedup_low", "speedup_high"),
    *("error", "roofline_share", "ceiling_gflops", "flops", "traffic_bytes"),
    *("samples", "repeats", "family", "step"),
    *("best_vendor", "speedup_best", "speedup_best_low", "speedup_best_high"),
    *("device_kind", "partner", *LAYOUT),
]

# Each stored column of samples, with its field of a Sample.
SAMPLES = {
    "samples_s": "time_s",
    "samples_host_wall_s": "host_wall_s",
    "samples_host_cpu_s": "host_cpu_s",
    "samples_clock_mhz": "clock_mhz",
    "samples_clock_after_mhz": "clock_after_mhz",
}
# Of a row whose kernels gpuperf built: numbers in its details, and words in columns.
RESOURCES = ("registers", "spill_bytes", "shared_bytes", "occupancy")
BUILT = ("compiler", "occupancy_limit")
# What the card is set to and linked by, beside what it could be. Older files lack them.
CARD_LIMITS: dict[str, type] = {
    **dict.fromkeys(("default_power_limit_w", "max_memory_clock_mhz"), float),
    **dict.fromkeys(("pcie_generation", "max_pcie_generation"), int),
    **dict.fromkeys(("pcie_width", "max_pcie_width"), int),
}
# In the details of a sustained row: means of the readings under its load. A share is that of the
# readings at which the power cap, heat, or a hardware brake held the clock down.
UNDER_LOAD = (
    *("sustained_clock_mhz", "sustained_memory_clock_mhz", "sustained_temperature_c"),
    *("sustained_power_cap_share", "sustained_thermal_share", "sustained_brake_share"),
)
STORED: dict[str, type] = {
    "format_version": int,
    **dict.fromkeys(("run", "device", "operation"), str),
    **COMMON,
    **dict.fromkeys(("contender", "family", "origin", "arithmetic"), str),
    **dict.fromkeys(("step", "streams"), int),
    **dict.fromkeys(("launch", "cache", "status", "reason", "flags", "baseline"), str),
    **dict.fromkeys(("flops", "traffic_bytes", "error"), float),
    **dict.fromkeys(SAMPLES, list),
    "details": dict,
    **dict.fromkeys(("repeat", "seed", "host_threads"), int),
    **dict.fromkeys(("created", "host", "gpuperf_version", "commit", "source_hash"), str),
    **dict.fromkeys(("device_kind", "device_uuid", "capability"), str),
    **dict.fromkeys(("memory_bytes", "sm_count"), int),
    **dict.fromkeys(("sm_clock_mhz", "max_sm_clock_mhz", "memory_clock_mhz"), float),
    **dict.fromkeys(("power_limit_w", "temperature_c"), float),
    **dict.fromkeys(("driver_version", "driver_cuda_version", "libraries"), str),
    **dict.fromkeys(LAYOUT, str),
    **dict.fromkeys(("partner", "retriable"), bool),
    **dict.fromkeys(BUILT, str),
    **CARD_LIMITS,
}

PLOTTED = ["panel", "series", "x", "y", "y_low", "y_high", "ceiling", "status"]

_OTHERS = """
    job study flops_per_byte baseline_time_s size shape x_label y_label host_wall_s host_cpu_s
    gflop_per_joule sustained_time_s sustained_gflops sustained_power_w
""".split()  # noqa: SIM905
RESERVED = frozenset({*SUMMARY, *STORED, *PLOTTED, *RESOURCES, *UNDER_LOAD, *_OTHERS} - {*COMMON})
