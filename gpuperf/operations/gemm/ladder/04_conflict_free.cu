// Step 4: shared tiles are column-major like the matrices, which removes the bank conflicts.
// 32 x 32 tile, 1024 threads. Limited by shared loads: more than one for every multiply-add.
#include "square_tiles.cuh"

extern "C" __global__ void __launch_bounds__(1024) conflict_free(GEMM_PARAMETERS) {
  multiply_square_tiles<ColumnMajorTile>({GEMM_ARGUMENTS}, threadIdx.x % kTile,
                                         threadIdx.x / kTile);
}
