// The blocks that share a member. Before compute capability 9.0 there is only one.
#pragma once

struct Cluster {
  int ranks;

  __device__ int rank() const { return blockIdx.x % ranks; }
  __device__ int index() const { return blockIdx.x / ranks; }

  __device__ void sync() const {
#if __CUDA_ARCH__ >= 900
    if (ranks > 1) {
      asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
      return;
    }
#endif
    __syncthreads();
  }

  // The same place in another block's shared memory, once a `sync` has shown that it is running.
  template <typename T>
  __device__ T *in(int other, T *place) const {
#if __CUDA_ARCH__ >= 900
    asm("mapa.u64 %0, %0, %1;" : "+l"(place) : "r"(other));
#endif
    return place;
  }
};
