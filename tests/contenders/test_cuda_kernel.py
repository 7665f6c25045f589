import numpy as np
import pytest
import yaml

from gpuperf.backends.cuda.plan import Source
from gpuperf.contenders.arguments import Scope
from gpuperf.contenders.cuda_code import CudaCode
from gpuperf.core.contender import Contender
from gpuperf.core.errors import CompileError
from gpuperf.core.solver import MAIN
from gpuperf.operations.gemm.problem import GemmProblem
from gpuperf.operations.registry import BUILT_IN
from gpuperf.sweep.config.own import OwnContender
from tests.helpers import DATA, ROOT, compiler, opened, outcomes_of, point_at, statuses

built = compiler()

STRIPS = yaml.safe_load((ROOT / "examples/config.yaml").read_text())["contenders"][0]
STRIPS["cuda"] = str(ROOT / STRIPS["cuda"])


def kernel(entry, **keys):
    return {
        "name": "mine",
        "operation": "sgemm",
        "cuda": str(DATA / "kernels.cuh"),
        "entry": entry,
        "include_dirs": str(DATA / "include"),
        "defines": {"EXPECTED": 7},
        "plain": True,
        "arguments": "A, B, C, M, K",
        "block": "m",
        "grid": "n",
    } | keys


TEMPLATED = kernel(
    "mine::plain<float, WIDTH>",
    arguments=["c", "a", "b", "k", "m", "n"],
    parameters={"WIDTH": [32, 64]},
    block="WIDTH",
    grid=["ceil_div(m, WIDTH)", "n"],
    options="--use_fast_math",
)


def compiled(declaration):
    own = OwnContender.model_validate(declaration, context=BUILT_IN)
    prepare = own.contenders(BUILT_IN[own.operation])[0].prepare
    return prepare, built.compile_kernel(source := prepare.sources()[0], "sm_80").function(
        source.entry
    )


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_89", "sm_90", "sm_120"])
@pytest.mark.each_cuda
def test_every_kernel_compiles(architecture, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    kernels = ROOT / "gpuperf"
    sources = [c.prepare.sources()[0] for c in BUILT_IN["sgemm"].contenders if c.step]
    sources += [Source(next(kernels.rglob(f"{name}.cu")), name) for name in ("gate", "fma_rate")]
    # tests/linalg and tests/operations/exact compile these.
    planned = {*kernels.glob("linalg/**/*.cu"), *kernels.glob("operations/exact/*.cu")}
    assert {source.path for source in sources} == set(kernels.rglob("*.cu")) - planned
    for source in sources:
        assert built.compile_kernel(source, architecture).image.startswith(b"\x7fELF")


def test_a_file_as_people_have_it_compiles_and_tells_its_argument_widths():
    assert compiled(TEMPLATED)[1].parameter_bytes == (8, 8, 8, 8, 4, 8)
    assert compiled(STRIPS)[1].parameter_bytes == (4, 4, 4, 4, 8, 8, 4, 8)


@pytest.mark.parametrize(
    "header",
    [
        *("mma.h", "cuda_bf16.h", "cuda_pipeline.h", "cooperative_groups.h", "cuda/barrier"),
        *("limits", "complex", "omp.h", "sys/types.h", "cusolverDn.h", "curand.h"),
    ],
)
@pytest.mark.each_cuda
def test_cudas_headers_are_found(header, tmp_path):
    (file := tmp_path / "k.cu").write_text(
        f"#include <cstdint>\n#include <cfloat>\n#include <{header}>\n"
        "__global__ void k(float *x) { *x = FLT_MAX + INFINITY + NAN + uint32_t(1); }"
    )
    binary = built.compile_kernel(Source(file, "k"), "sm_80")
    assert binary.function("k").parameter_bytes == (8,)
    assert "redefinition" not in binary.warnings


def test_a_users_header_may_have_a_host_headers_name(tmp_path):
    (tmp_path / "math.h").write_text("typedef double Type;")
    (file := tmp_path / "k.cu").write_text('#include "math.h"\n__global__ void k(Type x) {}')
    assert compiled(kernel(None, cuda=str(file)))[1].parameter_bytes == (8,)


@pytest.mark.parametrize(
    ("given", "options"),
    [
        (["-O3 --use_fast_math"], ("-O3", "--use_fast_math")),
        (["-arch sm_90 -DA=2", "-Xptxas", "-O1"], ("-arch=sm_90", "-DA=2", "-Xptxas=-O1")),
        (["-DT=long int -DX=(a -b) -I my dir"], ("-DT=long int", "-DX=(a -b)", "-I my dir")),
    ],
)
def test_options_may_be_written_as_on_a_command_line(given, options):
    own = OwnContender.model_validate(kernel("unguarded", options=given), context=BUILT_IN)
    assert own.contenders(BUILT_IN["sgemm"])[0].prepare.code.options == options


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        (("-isystem", "inc"), {}),
        (("-Iother,inc",), {}),
        (("--include-path=inc",), {}),
        (("inc/type.h",), {}),
        (("-include inc/type.h", "-DLONG=" + "x" * 5000), {}),
        ((), {"CPATH": "other:inc"}),
    ],
)
def test_every_way_to_a_file_is_tracked(tmp_path, monkeypatch, options, variables):
    monkeypatch.chdir(tmp_path)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "inc").mkdir()
    (header := tmp_path / "inc/type.h").touch()
    (file := tmp_path / "k.cu").write_text("#include <type.h>")
    assert header not in CudaCode(file).files() or variables
    assert header in CudaCode(file, options=options).files()


def test_a_compile_error_shows_the_compilers_message(tmp_path):
    (file := tmp_path / "broken.cu").write_text("\n__global__ void k() { undeclared = 1; }")
    with pytest.raises(CompileError, match=r'broken\.cu\(2\): error: identifier "undeclared"'):
        compiled(kernel(None, cuda=str(file)))


@pytest.mark.parametrize(
    ("include", "keys"),
    [
        ('#include "inc/type.h"', {}),
        ("#include <type.h>", {"options": ["-O3", "-I", "inc"]}),
        ("#include FILE", {"defines": {"FILE": '"inc/type.h"'}}),
        ('#define FILE "inc/type.h"\n#include FILE', {}),
        ("#define S(x) #x\n#include S(inc/type.h)", {"depends": "inc/type.h"}),
    ],
)
def test_an_edited_header_is_compiled_again(tmp_path, monkeypatch, include, keys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inc").mkdir()
    (tmp_path / "k.cu").write_text(include + "\n__global__ void k(Type x) {}")
    for name, size in {"int": 4, "double": 8}.items():
        (tmp_path / "inc/type.h").write_text(f"\ufefftypedef {name} Type;")
        assert compiled(kernel(None, cuda="k.cu", **keys))[1].parameter_bytes == (size,)


def test_host_code_and_a_missing_header_get_their_fixes(tmp_path):
    (file := tmp_path / "k.cu").write_text(
        "#include <mine/lost.h>\n__global__ void k() {}\nvoid launch() { k<<<1, 1>>>(); }"
    )
    with pytest.raises(CompileError, match=r"(?s)__CUDACC_RTC__.*`include_dirs`\): mine/lost\.h"):
        compiled(kernel("k", cuda=str(file)))


def argument_values(declaration, point):
    prepare, binary = compiled(declaration)
    problem, found = GemmProblem(opened("cpu"), point, 0), []
    problem.load(MAIN)

    def bind(_, gemm):
        (launch,) = prepare.launches
        found.append(Scope(gemm.named(), {}).arguments(launch.entry, launch.arguments, binary))

    problem.bind(Contender("mine", bind), 1)
    return [value.raw[:-1] for value in found[0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("A, B, C, M", "takes 5 arguments, but `arguments` lists 4"),
        ("A, B, C, alpha, K", "argument 4 of unguarded has 4 bytes and cannot be `alpha`"),
        ("M, K, A, B, C", "argument 4 of unguarded has 4 bytes and cannot be `B`"),
    ],
)
def test_arguments_that_do_not_fit_are_refused_before_any_launch(arguments, message):
    with pytest.raises(CompileError, match=message):
        argument_values(
            kernel("unguarded", arguments=arguments), point_at("sgemm", "float32", 4, 4, 4)
        )


def test_a_whole_number_reaches_a_float_as_that_number(tmp_path):
    (file := tmp_path / "k.cu").write_text("__global__ void k(float x, double y, int z) {}")
    point = point_at("sgemm", "float32", 4, 5, 6)
    values = argument_values(kernel("k", cuda=str(file), arguments="1, n, k"), point)
    assert values == [x.tobytes() for x in (np.float32(1), np.float64(5), np.int32(6))]
    with pytest.raises(CompileError, match="argument 2 of k has 8 bytes and cannot be `a`"):
        argument_values(kernel("k", cuda=str(file), arguments="1, a, k"), point)


def test_a_kernel_of_halves_gets_halves_and_is_not_run_on_floats(tmp_path):
    (file := tmp_path / "k.cu").write_text(
        "#include <cuda_fp16.h>\n__global__ void k(const half *a, half alpha, size_t n) {}"
    )
    declared = kernel("k", cuda=str(file), operation="gemm", arguments="a, alpha, 2 * n")
    values = argument_values(declared, point_at("gemm", "float16", 4, 5, 6, alpha=-2.0))
    assert values[1:] == [np.float16(-2).tobytes(), np.int64(10).tobytes()]
    with pytest.raises(CompileError, match="pointers to float16, but the operands are float32"):
        argument_values(declared, point_at("gemm", "float32", 4, 5, 6))


@pytest.mark.gpu
class TestOnTheGpu:
    def test_each_combination_of_parameters_is_measured(self):
        outcomes = outcomes_of("cuda", TEMPLATED, "70x9x33")
        assert [one.entry.contender.name for one in outcomes] == [
            "mine[WIDTH=32]",
            "mine[WIDTH=64]",
        ]
        assert statuses(outcomes) == {("ok", "")}
        assert sorted("outrun" in one.flags for one in outcomes) == [False, True]

    def test_the_row_major_example_is_right_where_it_is_supported(self):
        outcomes = outcomes_of("cuda", STRIPS, "96x64x160", launch=["queued", "graph"])
        found = {(one.entry.contender.name[7:14], one.status) for one in outcomes}
        assert found == {("TILE=32", "ok"), ("TILE=64", "unsupported")}
        assert all("reads-c" in one.flags for one in outcomes if one.status == "ok")

    @pytest.mark.parametrize(
        ("declaration", "status", "reason"),
        [
            (kernel("through_shared", shared_bytes="64 * 1024"), "ok", ""),
            (kernel("through_shared", shared_bytes="1024 * 1024"), "unsupported", "shared memory"),
            (kernel("unguarded", block="2048"), "unsupported", "threads"),
            (kernel("unguarded", block="32"), "wrong", "wrote past the end of C"),
            (kernel("through_half"), "wrong", "less precise than fp32"),
            (kernel("through_half", arithmetic="fp16"), "ok", ""),
            (kernel("missing"), "failed", "does not compile"),
        ],
    )
    def test_verdicts(self, declaration, status, reason):
        (outcome,) = outcomes_of("cuda", declaration, "30x20x50")
        assert outcome.status == status, outcome.reason
        assert reason in outcome.reason

    @pytest.mark.parametrize(
        ("entry", "a", "status"),
        [("by_pointers", "a_array", "ok"), ("assumes_strides", "a", "wrong")],
    )
    def test_pointer_arrays_are_checked_on_scattered_buffers(self, entry, a, status):
        keys = {"operation": "batched_gemm", "dtype": "float64", "grid": "n, batch"}
        declaration = kernel(entry, arguments=f"{a}, b_array, c_array, m, k", **keys)
        assert {one.status for one in outcomes_of("cuda", declaration, 8)} == {status}
