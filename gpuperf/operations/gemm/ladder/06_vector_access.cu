// Step 6: global memory is read and written 128 bits at a time wherever alignment allows.
// 32 x 32 tile, 256 threads. Limited by shared loads: five values for four multiply-adds.
#include "strips.cuh"

struct VectorAccess {
  __device__ static void fetch(float *to, const Input &from, int row, int col) {
    *(float4 *)to = load4(from, row, col);
  }
  __device__ static void put(const Gemm &g, int row, int col, const float *sum) {
    store4(g, row, col, sum);
  }
};

extern "C" __global__ void __launch_bounds__(256) vector_access(GEMM_PARAMETERS) {
  multiply_strips<VectorAccess>({GEMM_ARGUMENTS});
}
