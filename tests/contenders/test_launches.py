import ctypes

import pytest
import yaml

from gpuperf.backends.cuda import tensor_map
from gpuperf.backends.cuda.occupancy import occupancy
from gpuperf.core.contender import Pointer
from gpuperf.core.errors import CompileError, Unsupported, UsageError
from gpuperf.operations.registry import BUILT_IN
from tests.helpers import DATA, ROOT, jobs_for, opened, outcomes_of, statuses

EXAMPLES = yaml.safe_load((ROOT / "examples/config.yaml").read_text())["contenders"]
HOPPER = next(x for x in EXAMPLES if x["name"] == "hopper") | {
    "cuda": str(ROOT / "examples/hopper_bf16.cu")
}


def kernel(entry=None, **keys):
    usual = {"name": "mine", "operation": "sgemm", "cuda": str(DATA / "launches.cu"), "plain": True}
    return (
        usual | {"entry": entry, "arguments": "a, b, c, m, k", "block": 1, "grid": "m * n"} | keys
    )


def in_two(zeroed, clears=0, workspace_bytes="64 + 4 * m * n"):
    launches = [
        {"entry": "add_halves", "arguments": "a, b, workspace + 64, m, k", "block": 2},
        {"entry": "copy_out<CLEARS>", "arguments": "workspace + 64, c, m * n", "grid": "sm_count"},
    ]
    keys = {"workspace_bytes": workspace_bytes, "workspace_zeroed": zeroed}
    return kernel(launches=launches, parameters={"CLEARS": clears}, **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"arguments": "a, workspace"}, "`workspace` needs `workspace_bytes`"),
        ({"workspace_zeroed": True}, "give `workspace_bytes` too"),
        ({"workspace_bytes": "4 * q"}, "workspace_bytes: unknown name 'q'"),
        ({"launches": [{"grid": "1, 1, 1, 1"}]}, r"launches\[0\].grid: give 1 to 3 sides"),
        ({"cluster": "2, two"}, "cluster: unknown name 'two'"),
        ({"tensor_maps": {"a": {"of": "a", "box": 8}}}, "try a_map"),
        ({"tensor_maps": {"t": {"of": "z", "box": 8}}}, "tensor_maps.t: unknown name 'z'"),
        ({"tensor_maps": {"t": {"of": "a", "box": 8, "swizzle": 16}}}, "unknown swizzle"),
        ({"layout": {"d": "row"}}, "unknown operand 'd'"),
        ({"setup": "f"}, "`setup` is for `python` and `library`"),
        ({"arrays": "torch"}, "`arrays` is for `python`"),
    ],
)
def test_a_bad_declaration_is_refused_before_anything_runs(keys, message):
    with pytest.raises(UsageError, match=message):
        jobs_for("cpu", {"operation": "sgemm", "sizes": 8}, contenders=[kernel("k", **keys)])


@pytest.mark.parametrize(
    ("tensor", "box", "swizzle", "refusal", "message"),
    [
        (Pointer(0, "bfloat16", (35, 8), (1, 35)), (64, 8), 0, Unsupported, "strides of whole 16"),
        (Pointer(0, "float32", (64, 8), (1, 64)), (64, 8), 128, Unsupported, "has 256 bytes"),
        (Pointer(0, "float32", (64, 8), (1, 64)), (8, 257), 0, Unsupported, "1 to 256"),
        (Pointer(0, "float32", (64, 8), (1, 64)), (8,), 0, CompileError, "`box` has 1 sides"),
        (Pointer(0), (8,), 0, CompileError, "give `dtype`"),
    ],
)
def test_a_tensor_map_says_which_rule_it_breaks(tensor, box, swizzle, refusal, message):
    with pytest.raises(refusal, match=message):
        tensor_map.check(tensor, box, swizzle)


@pytest.mark.parametrize(
    ("card", "threads", "registers", "shared_bytes", "expected"),
    [
        (90, 256, 128, 0, (0.25, "registers")),
        (90, 256, 130, 0, (0.125, "registers")),
        (90, 256, 32, 100 << 10, (0.25, "shared memory")),
        (90, 32, 32, 0, (0.5, "blocks")),
        (86, 1024, 32, 0, (2 / 3, "warps")),
        (1, 32, 32, 0, None),
    ],
)
def test_occupancy_names_its_limit(card, threads, registers, shared_bytes, expected):
    assert occupancy(card, threads, registers, shared_bytes) == expected


@pytest.fixture
def hopper():
    if opened("cuda").capability != 90:
        pytest.skip("needs compute capability 9.0")


@pytest.mark.gpu
class TestOnTheGpu:
    @pytest.mark.parametrize(
        ("declaration", "status", "reason"),
        [
            (in_two(True), "ok", ""),
            (in_two("once", clears=1), "ok", ""),
            (in_two("once"), "wrong", "C"),
            (in_two(False, clears=1), "wrong", "NaN"),
            (in_two(True, 1, "4 * m * n"), "wrong", "wrote past the end of its workspace"),
        ],
    )
    def test_launches_in_order_share_a_workspace(self, declaration, status, reason):
        outcomes = outcomes_of("cuda", declaration, "30x20x50", launch=["queued", "graph"])
        assert [(x.status, x.entry.mode.launch) for x in outcomes] == [
            (status, "queued"),
            (status, "graph"),
        ]
        assert reason in outcomes[0].reason

    @pytest.mark.parametrize("trans", ["NN", "TN", "NT"])
    def test_each_operand_has_its_own_layout(self, trans):
        arguments = "a, lda, trans_a, b, ldb, trans_b, c, ldc, k"
        keys = {
            "arguments": arguments,
            "grid": "m, n",
            "layout": {"A": "row-major"},
            "trans": trans,
        }
        assert statuses(
            outcomes_of("cuda", kernel("along_k", **keys), "30x20x50", trans=trans)
        ) == {("ok", "")}

    @pytest.mark.parametrize(
        ("grid", "cluster", "status"),
        [(4, 4, "ok"), (16, 16, "ok"), (4, 2, "wrong"), (3, 2, "unsupported")],
    )
    def test_a_cluster_has_its_shape(self, hopper, grid, cluster, status):
        declaration = kernel("by_cluster", grid=["m * n", grid], cluster=[1, cluster])
        assert outcomes_of("cuda", declaration, "30x20x50")[0].status == status

    @pytest.mark.parametrize("shape", [{}, {"shape": "k, n"}, {"strides": "1, ldb"}])
    def test_a_tensor_map_can_come_by_address(self, hopper, shape):
        maps = {"b_map": {"of": "b", "box": [256, 1], **shape}}
        declaration = kernel(
            "by_map_address", arguments="a, b_map, c, m, k", grid="n", tensor_maps=maps
        )
        assert statuses(outcomes_of("cuda", declaration, "30x20x52")) == {("ok", "")}

    @pytest.mark.parametrize(
        ("size", "status"), [("300x130x520", "ok"), ("64x64x35", "unsupported")]
    )
    def test_the_hopper_example(self, hopper, size, status):
        (outcome,) = outcomes_of("cuda", HOPPER, size, dtype="bfloat16")
        assert outcome.status == status, outcome.reason

    def test_a_row_has_its_kernels_resources(self):
        (outcome,) = outcomes_of("cuda", kernel("racing", block=64, shared_bytes=120_000 // 3), 8)
        assert outcome.details["shared_bytes"] == [40_256]
        assert outcome.occupancy_limit == "shared memory"
        assert outcome.compiler.startswith(("NVRTC 1", "nvcc 1"))

    def test_occupancy_is_the_drivers(self):
        from gpuperf.backends.cuda.launcher import driver

        device = opened("cuda")
        most_threads = device.xp.cuda.Device().attributes["MaxThreadsPerMultiProcessor"]
        for step in (one for one in BUILT_IN["sgemm"].contenders if one.step):
            loaded = device.card.load(step.prepare.sources()[0])
            function = loaded.function
            for threads, dynamic in ((32, 0), (96, 5000), (160, 0), (256, 12_000)):
                driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    ctypes.byref(blocks := ctypes.c_int()),
                    *(ctypes.c_void_p(loaded.pointer), threads, ctypes.c_size_t(dynamic)),
                )
                ours = occupancy(
                    device.capability, threads, function.registers, function.shared_bytes + dynamic
                )
                assert ours[0] == blocks.value * threads / most_threads
