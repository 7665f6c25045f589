// An mbarrier, at a 32-bit address in shared memory.
#pragma once

struct Barrier {
  unsigned address;

  __device__ void init(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
  }

  __device__ void arrive() const {
    asm volatile("{ .reg .b64 state; mbarrier.arrive.shared::cta.b64 state, [%0]; }" ::"r"(address)
                 : "memory");
  }

  // Once this thread's cp.async copies so far have landed.
  __device__ void arrive_after_copies() const {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address) : "memory");
  }

  // Until the phase of this parity is complete.
  __device__ void wait(unsigned parity) const {
    asm volatile(
        "{ .reg .pred complete;\n"
#if __CUDA_ARCH__ >= 900
        "again: mbarrier.try_wait.parity.shared::cta.b64 complete, [%0], %1;\n"
#else
        "again: mbarrier.test_wait.parity.shared::cta.b64 complete, [%0], %1;\n"
#endif
        "@!complete bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

// These two need compute capability 9.0.

// The same place in the shared memory of the cluster's block `rank`.
__device__ inline unsigned in_block(unsigned address, unsigned rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

__device__ inline void arrive_expecting(Barrier barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier.address),
               "r"(bytes)
               : "memory");
}
