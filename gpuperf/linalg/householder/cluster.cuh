// The blocks that share a member. Before compute capability 9.0 there is only one.
#pragma once

#include "../barrier.cuh"

constexpr int kMostRanks = 16;

struct Cluster {
  int ranks;  // a power of two

  __device__ int rank() const { return blockIdx.x & (ranks - 1); }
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

// Tells a warp when other blocks' stores to its shared memory have landed. That takes one trip,
// and no fence, where a cluster's `sync` takes several.
struct Mailbox {
  unsigned long long state;

  // By one thread, before a `sync`.
  __device__ void open() { barrier().init(1); }

  // To `place` in the block `rank`, which has this mailbox too.
  template <typename T>
  __device__ void send(int rank, T *place, const T &value) {
#if __CUDA_ARCH__ >= 900
#define SEND(type) "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes." type
    const unsigned target = in_block(__cvta_generic_to_shared(place), rank);
    const unsigned bell = in_block(barrier().address, rank);
    unsigned long long words[sizeof(T) / 8];
    memcpy(words, &value, sizeof(T));
    if constexpr (sizeof(T) == 8) {
      asm volatile(SEND("b64 [%0], %1, [%2];")::"r"(target), "l"(words[0]), "r"(bell) : "memory");
    } else {
#pragma unroll
      for (int i = 0; i < sizeof(T) / 8; i += 2) {
        asm volatile(SEND("v2.b64 [%0], {%1, %2}, [%3];")::"r"(target + 8 * i), "l"(words[i]),
                     "l"(words[i + 1]), "r"(bell)
                     : "memory");
      }
    }
#undef SEND
#endif
  }

  // By one whole warp, which has received `earlier` times.
  __device__ void receive(int bytes, int earlier) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x % 32 == 0) arrive_expecting(barrier(), bytes);
    asm volatile(
        "{ .reg .pred complete;\n"
        "again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 complete, [%0], %1;\n"
        "@!complete bra again; }" ::"r"(barrier().address),
        "r"(earlier % 2)
        : "memory");
    __syncwarp();
#endif
  }

 private:
  __device__ Barrier barrier() { return {unsigned(__cvta_generic_to_shared(this))}; }
};
