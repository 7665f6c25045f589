// Step 9: each warp has a compact 64 x 32 part of the tile, read without bank conflicts.
// 128 x 128 x 8 tile, 256 threads. Limited by the wait for each slice's global loads.
#include "register_tiles.cuh"

extern "C" __global__ void __launch_bounds__(kThreads, 2) warp_tiles(GEMM_PARAMETERS) {
  multiply_register_tiles<128, 8, WarpLayout, LoadThenMultiply>({GEMM_ARGUMENTS});
}
