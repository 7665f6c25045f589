// Step 3: a one-dimensional thread index, so the kernel decides which element a lane gets.
// 32 x 32 tile, 1024 threads. The mapping is still step 2's, and so are the bank conflicts.
#include "square_tiles.cuh"

extern "C" __global__ void __launch_bounds__(1024) flat_index(GEMM_PARAMETERS) {
  multiply_square_tiles<RowMajorTile>({GEMM_ARGUMENTS}, threadIdx.x % kTile, threadIdx.x / kTile);
}
