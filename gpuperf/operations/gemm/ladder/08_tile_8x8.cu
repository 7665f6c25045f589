// Step 8: each thread computes 8 x 8 elements: 16 values for 64 multiply-adds.
// 128 x 128 x 8 tile, 256 threads. Limited by bank conflicts: lanes read 32 bytes apart.
#include "register_tiles.cuh"

extern "C" __global__ void __launch_bounds__(kThreads, 2) tile_8x8(GEMM_PARAMETERS) {
  multiply_register_tiles<128, 8, PatchLayout<2>, LoadThenMultiply>({GEMM_ARGUMENTS});
}
