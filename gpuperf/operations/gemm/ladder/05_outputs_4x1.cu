// Step 5: each thread computes 4 x 1 elements, so one value of B serves four multiply-adds.
// 32 x 32 tile, 256 threads. Limited by shared loads and by global loads of 32 bits.
#include "strips.cuh"

struct ElementAccess {
  __device__ static void fetch(float *to, const Input &from, int row, int col) {
    for (int r = 0; r < 4; ++r) to[r] = load(from, row + r, col);
  }
  __device__ static void put(const Gemm &g, int row, int col, const float *sum) {
    for (int r = 0; r < 4; ++r) store(g, row + r, col, sum[r]);
  }
};

extern "C" __global__ void __launch_bounds__(256) outputs_4x1(GEMM_PARAMETERS) {
  multiply_strips<ElementAccess>({GEMM_ARGUMENTS});
}
