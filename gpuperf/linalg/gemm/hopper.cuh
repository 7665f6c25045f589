// The Hopper instructions that the split products use. Shared addresses are 32-bit offsets.
#pragma once

#include "../barrier.cuh"

__device__ inline unsigned cluster_rank() {
  unsigned rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

__device__ inline unsigned cluster_size() {
  unsigned size;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(size));
  return size;
}

__device__ inline void cluster_arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
// Says only that this thread has got here, and nothing of what it wrote.
__device__ inline void cluster_arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;"); }
__device__ inline void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

__device__ inline void arrive_in_block(Barrier barrier, unsigned rank) {
  asm volatile(
      "mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(barrier.address, rank))
      : "memory");
}

__device__ inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// A TMA copy of contiguous bytes, which `filled` counts as they land.
__device__ inline void copy_bulk(unsigned target, const void *source, int bytes, Barrier filled) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(target), "l"(source), "r"(bytes), "r"(filled.address)
      : "memory");
}

// The same, from one read, into each block of the cluster whose bit is set in `blocks`.
__device__ inline void multicast_bulk(unsigned target, const void *source, int bytes,
                                      Barrier filled, unsigned short blocks) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1], %2, [%3], %4;" ::"r"(target),
      "l"(source), "r"(bytes), "r"(filled.address), "h"(blocks)
      : "memory");
}

// A warpgroup's 64 x 128 FP32 sums. Element 4j + 2h + e of a thread is at row
// 16 * warp + lane / 4 + 8h and column 8j + 2 * (lane % 4) + e.
struct Accumulator {
  float value[64];

#define EIGHT(i)                                                                     \
  "+f"(value[i]), "+f"(value[i + 1]), "+f"(value[i + 2]), "+f"(value[i + 3]),        \
      "+f"(value[i + 4]), "+f"(value[i + 5]), "+f"(value[i + 6]), "+f"(value[i + 7])
#define ALL EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24), EIGHT(32), EIGHT(40), EIGHT(48), EIGHT(56)
#define MMA                                                                             \
  "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"                               \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,"  \
  "%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43," \
  "%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, "

  // Starts value = left * right^T (+ value, if `add`) over 16 of k, from two descriptors.
  __device__ void multiply(uint64_t left, uint64_t right, bool add) {
    asm volatile("{ .reg .pred add; setp.ne.b32 add, %66, 0;\n" MMA "%64, %65, add, 1, 1, 0, 0; }"
                 : ALL
                 : "l"(left), "l"(right), "r"(int(add)));
  }

  // Keeps the compiler from moving other uses of the registers across this point.
  __device__ void pin() { asm volatile("" : ALL::"memory"); }
#undef MMA
#undef ALL
#undef EIGHT
};

// Inside a cluster, a shared address also says whose memory it is. A descriptor's does not.
__device__ inline unsigned descriptor_offset(unsigned address) { return address % (1 << 18) / 16; }

// An unswizzled operand of wgmma: a line has 16 bytes, the next line follows it, and its next
// 16 bytes along k are `pitch` further. Offset and pitch are in units of 16 bytes.
__device__ inline uint64_t describe(unsigned offset, int pitch) {
  return uint64_t(8) << 32 | (offset + (pitch << 16));
}

__device__ inline void begin_multiplies() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void commit_multiplies() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending>
__device__ inline void await_multiplies() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}
