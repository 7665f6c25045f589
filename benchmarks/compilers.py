"""The ladder's kernels as a user's, by NVRTC and by nvcc -O3 in turns. Prints CSV."""

import gpuperf
from gpuperf.contenders.cuda_kernel import CudaKernel
from gpuperf.operations.registry import BUILT_IN

SIZE = 2048
COMPILERS = ("nvrtc", "nvcc")


def main() -> None:
    declared, names = [], []
    for step in BUILT_IN["sgemm"].contenders:
        if isinstance(kernel := step.prepare, CudaKernel):
            names.append(step.name)
            launch = kernel.launches[0]
            keys = {"cuda": str(kernel.code.path), "block": launch.block, "grid": launch.grid}
            declared += [{"name": f"{step.name}_{x}", "compiler": x, **keys} for x in COMPILERS]
    rows = gpuperf.measure("sgemm", SIZE, contenders=declared).set_index("contender")
    print("kernel,compiler,registers,nvcc,nvcc_registers,time_over_nvccs")
    for name in names:
        ours, theirs = (rows.loc[f"{name}_{x}"] for x in COMPILERS)
        built = (f"{row['compiler']},{row['registers']:.0f}" for row in (ours, theirs))
        print(name, *built, f"{ours['time_s'] / theirs['time_s']:.4f}", sep=",")


if __name__ == "__main__":
    main()
