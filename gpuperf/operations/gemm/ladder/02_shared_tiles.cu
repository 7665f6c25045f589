// Step 2: a block loads 32 x 32 tiles of A and B into shared memory once and reuses them.
// Blocks of 32 x 32 threads. Limited by bank conflicts, which cost more than the reuse saves.
#include "square_tiles.cuh"

extern "C" __global__ void __launch_bounds__(1024) shared_tiles(GEMM_PARAMETERS) {
  multiply_square_tiles<RowMajorTile>({GEMM_ARGUMENTS}, threadIdx.x, threadIdx.y);
}
