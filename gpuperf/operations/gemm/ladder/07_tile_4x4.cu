// Step 7: each thread computes 4 x 4 elements as outer products: 8 values for 16 multiply-adds.
// 64 x 64 x 16 tile, 256 threads. Limited by shared-memory bandwidth.
#include "register_tiles.cuh"

extern "C" __global__ void __launch_bounds__(kThreads) tile_4x4(GEMM_PARAMETERS) {
  multiply_register_tiles<64, 16, PatchLayout<1>, LoadThenMultiply>({GEMM_ARGUMENTS});
}
