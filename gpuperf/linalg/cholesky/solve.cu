// X = A * R^-1 for a tall A of up to 128 columns, in one pass over it. X may be A.
//
// R stays in shared memory, and each warp takes strips of A through its registers. Memory limits
// it, and at 128 complex columns the tensor cores as well.
#include "strip_solver.cuh"

// `busy` of the warps take strips, so that a short A still spreads over all SMs.
template <typename T, int Blocks, int Warps>
__global__ void __launch_bounds__(32 * Warps, 1)
    solve(Matrix<T> a, Matrix<T> x, const Triangle<T> r, int refine, int busy) {
  extern __shared__ complex shared[];
  const StripSolver<T, Blocks> solver{(T *)shared};
  solver.fetch(r, Warps);
  commit_copies();
  await_copies<0>();
  __syncthreads();

  const int warp = threadIdx.x / 32;
  if (warp >= busy) return;
  constexpr int kRows = Block<T>::kRows;
  const int stride = gridDim.x * busy * kRows;
  for (int row = (blockIdx.x * busy + warp) * kRows; row < a.rows; row += stride) {
    // Otherwise every column's offset would be kept in registers.
    asm volatile("" : "+l"(a.ld), "+l"(x.ld));
    Block<T> strip[Blocks];
#pragma unroll
    for (int j = 0; j < Blocks; ++j) strip[j] = a.load(row, 8 * j);
    solver.solve(strip, refine, [&](int j, const Block<T> &block) { x.store(row, 8 * j, block); });
  }
}
