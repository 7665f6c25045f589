// Step 11: two slices in shared memory, one being read while the other is written, so a
// slice needs one barrier, and that barrier hides behind the slice's last outer product.
// 128 x 128 x 8 tile, 256 threads. Limited by issue slots, which loads share with the
// multiply-adds, and on small matrices by having fewer tiles than the card has room for.
#include "register_tiles.cuh"

constexpr int kDepth = 8;

struct DoubleBuffer {
  static constexpr int kBuffers = 2;

  // Multiplies `now`, whose first fragment is already read, and leaves `next` in that state.
  template <bool HasNext, typename F, typename S, typename Layout>
  __device__ static void advance(F &fetcher, const S &now, S &next, Fragment<Layout> *fragments,
                                 Sums<Layout> &sums) {
    if (HasNext) fetcher.fetch_next();
#pragma unroll
    for (int i = 0; i < kDepth; ++i) {
      if (i + 1 < kDepth) {
        fragments[(i + 1) % 2].read(now, i + 1, sums.at);
      } else if (HasNext) {
        fetcher.write(next);
        __syncthreads();
        fragments[0].read(next, 0, sums.at);
      }
      sums.add(fragments[i % 2]);
    }
  }

  template <typename F, typename S, typename Layout>
  __device__ static void run(F fetcher, S *buffers, Sums<Layout> &sums, int slices) {
    Fragment<Layout> fragments[2];
    fetcher.fetch_next();
    fetcher.write(buffers[0]);
    __syncthreads();
    fragments[0].read(buffers[0], 0, sums.at);
    int now = 0;
    for (; slices > 1; --slices, now ^= 1) {
      advance<true>(fetcher, buffers[now], buffers[now ^ 1], fragments, sums);
    }
    advance<false>(fetcher, buffers[now], buffers[now ^ 1], fragments, sums);
  }
};

extern "C" __global__ void __launch_bounds__(kThreads, 2) double_buffer(GEMM_PARAMETERS) {
  multiply_register_tiles<128, kDepth, WarpLayout, DoubleBuffer>({GEMM_ARGUMENTS});
}
