// The product of two passes' triangular factors.
#include "handover.cuh"

// out = later * earlier, a warp for each 8 x 8 block. With `upright` that is stored as it is,
// zeros and all, and otherwise as in a Triangle.
template <typename T>
__global__ void __launch_bounds__(32)
    chain(const Triangle<T> later, const Triangle<T> earlier, const Matrix<T> out, int upright) {
  const int i = blockIdx.x % later.blocks, j = blockIdx.x / later.blocks;
  Block<complex> sums = {};
#pragma unroll 4
  for (int k = j; k <= i; ++k) {
    Small left, right;
#pragma unroll
    for (int held = 0; held < 2; ++held) {
      left.held[held] = widened(earlier.block(i, k)[earlier.offset(held)]);
      right.held[held] = widened(later.block(k, j)[lane_row() * later.ld + sums.col(held)]);
    }
    add_product(sums, as_block(left), right);
  }
#pragma unroll
  for (int held = 0; held < 2; ++held) {
    const int row = 8 * i + lane_row(), col = 8 * j + sums.col(held);
    const T value = narrowed<T>(sums.get(held));
    if (out.has(row, col)) *(upright ? out.at(col, row) : out.at(row, col)) = value;
  }
}
