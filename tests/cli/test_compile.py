import re
from dataclasses import replace

import pytest

from gpuperf.backends.cuda import tools
from gpuperf.backends.cuda.binary import Binary
from gpuperf.operations.registry import BUILT_IN
from tests.helpers import ROOT, compiler, gpuperf

built = compiler()
needs_nvcc = pytest.mark.skipif(not tools.find("nvcc"), reason="needs the extra nvcc")
TILED = BUILT_IN["sgemm"].contenders[8].prepare.sources()[0]


def shared_address_registers(binary):
    return set(re.findall(r"(?:ld|st)\.shared[^;]*\[%([a-z]+)", binary.ptx))


def test_a_default_install_gives_shared_memory_32_bit_addresses():
    binary = built.compile_kernel(TILED, "sm_90a")
    assert shared_address_registers(binary) == {"r"}
    assert not binary.is_slow


@needs_nvcc
def test_nvcc_gives_the_same_resources():
    ours, theirs = (
        built.compile_kernel(replace(TILED, compiler=x), "sm_90a") for x in ("auto", "nvcc")
    )
    assert theirs.compiler.startswith("nvcc")
    assert ours.function(TILED.entry) == theirs.function(TILED.entry)


@pytest.mark.parametrize(
    ("name", "ptx", "is_slow"),
    [
        ("NVRTC 13.0", "ld.shared.v4.f32 {%f1, %f2, %f3, %f4}, [%rd7+16];", True),
        ("NVRTC 12.9", "st.volatile.shared.u32 [%rd7], %r1;", True),
        ("NVRTC 13.0", "ld.shared.f32 %f1, [%r7]; ld.global.f32 %f1, [%rd7];", False),
        ("NVRTC 13.0", "cp.async.cg.shared.global [%r1], [%rd2], 16;", False),
        ("NVRTC 13.5", "ld.shared.f32 %f1, [%rd7];", False),
        ("nvcc 12.9.86", "ld.shared.f32 %f1, [%rd7];", False),
    ],
)
def test_the_slower_code_is_recognised(name, ptx, is_slow):
    assert Binary(b"", name, ptx, "", {}).is_slow == is_slow


@needs_nvcc
@pytest.mark.parametrize(("has_nvcc", "name"), [(True, "nvcc"), (False, "NVRTC")])
def test_nvcc_takes_over_from_an_old_nvrtc(tmp_path, monkeypatch, has_nvcc, name):
    old = Binary(b"", "NVRTC 13.0", "ld.shared.f32 %f1, [%rd7];", "", {})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(built.nvrtc, "build", lambda *_: old)
    if not has_nvcc:
        monkeypatch.setattr(tools, "nvcc_version", lambda: None)
    binary = built.compile_kernel(TILED, "sm_80")
    assert (binary.compiler.split()[0], binary.is_slow) == (name, not has_nvcc)


def test_a_file_gets_its_resources_its_warnings_and_its_files(tmp_path):
    (tmp_path / "my k.cu").write_text(
        "__global__ void k(float *x) { __shared__ float s[9000]; int idle; s[threadIdx.x] = *x;"
        " __syncthreads(); *x = s[7]; }"
    )
    options = "--with", "block=128", "--arch", "8.0", "--arch", "SM_90", "--keep", "kept"
    done = gpuperf("compile", "--contender", "my k.cu", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert re.search(r"sm_80 +\d+ +0 +36000 +25% \(shared memory\)", done.stdout)
    assert re.search(r"sm_90a .* 38% \(shared memory\)", done.stdout)
    assert '"idle" was declared' in done.stderr and "stack frame" not in done.stderr
    assert (tmp_path / "kept/my-k.cu.sm_80.cubin").read_bytes().startswith(b"\x7fELF")
    assert ".target sm_90a" in (tmp_path / "kept/my-k.cu.sm_90a.ptx").read_text()

    (edited := tmp_path / "kept/my-k.cu.sm_80.ptx").write_text("tuned by hand")
    done = gpuperf("compile", "--contender", "my k.cu", *options, cwd=tmp_path)
    assert (done.returncode, edited.read_text()) == (2, "tuned by hand")


@pytest.mark.parametrize(
    ("body", "options", "status", "message"),
    [
        ("lost = 1;", (), 1, 'identifier "lost"'),
        ("", ("--with", "arguments=a,b"), 1, "takes 0 arguments, but `arguments` lists 2"),
        ("", ("--with", "block=64,32"), 1, "1 to 1024 threads"),
        ("", ("--with", "shared_bytes=1/0"), 1, "divides by zero"),
        ("std::exp(1.f);", (), 1, "set `compiler: nvcc`"),
        ("", ("--arch", "sm_80a"), 2, "builds for sm_"),
        ("", ("--arch", "sm_12"), 2, "builds for sm_"),
    ],
)
def test_errors_set_the_exit_status(tmp_path, body, options, status, message):
    (tmp_path / "k.cu").write_text(f"__global__ void k() {{ {body} }}")
    done = gpuperf("compile", "--contender", "k.cu", *options, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr


@needs_nvcc
def test_the_examples_compile_without_a_warning():
    done = gpuperf("compile", "--config", "examples/config.yaml", "--arch", "sm_90", cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(f"\n{name} " in done.stdout for name in ("launcher", "hopper", "wmma"))


@needs_nvcc
def test_a_launcher_is_built_again_when_its_header_changes(tmp_path):
    folder = tmp_path / "a $b `c`"
    folder.mkdir()
    (tmp_path / "k.cu").write_text('#include "type.h"\nvoid go(int m, Type c) {}')
    options = (
        "--contender",
        "k.cu:go",
        "--with",
        "arguments=m,c",
        "--with",
        f"include_dirs={folder}",
    )
    for kind, status in (("float *", 0), ("float", 1)):
        (folder / "type.h").write_text(f"typedef {kind} Type;")
        done = gpuperf("compile", *options, cwd=tmp_path)
        assert done.returncode == status, done.stderr
    assert "has a pointer where the launcher takes a number" in done.stderr


@needs_nvcc
def test_a_launcher_names_its_operation_and_its_folder_hides_no_system_header(tmp_path):
    (tmp_path / "config.yaml").write_text("contenders: []")
    (tmp_path / "features.h").write_text("#error hidden")
    (tmp_path / "own.h").write_text("typedef double Real;")
    (tmp_path / "k.cu").write_text("#include <own.h>\nvoid gpuperf_batched_gemm(Real *c) {}")
    options = "--contender", "k.cu", "--with", "arguments=c"
    done = gpuperf("compile", *options, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
