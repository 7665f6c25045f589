// Step 10: the next slice travels to registers while this one is multiplied.
// 128 x 128 x 8 tile, 256 threads. Limited by two barriers for each slice.
#include "register_tiles.cuh"

struct Prefetch {
  static constexpr int kBuffers = 1;

  template <typename F, typename S, typename Layout>
  __device__ static void run(F fetcher, S *slice, Sums<Layout> &sums, int slices) {
    fetcher.fetch_next();
    for (; slices > 0; --slices) {
      fetcher.write(*slice);
      __syncthreads();
      if (slices > 1) fetcher.fetch_next();
      sums.add(*slice);
      __syncthreads();
    }
  }
};

extern "C" __global__ void __launch_bounds__(kThreads, 2) prefetch(GEMM_PARAMETERS) {
  multiply_register_tiles<128, 8, WarpLayout, Prefetch>({GEMM_ARGUMENTS});
}
