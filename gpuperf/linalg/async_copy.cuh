// cp.async: from global to shared memory, past the registers. Bytes is 4, 8 or 16.
#pragma once

// A predicate, because a branch would cut the main loop into blocks that are scheduled apart.
template <int Bytes>
__device__ inline void copy_async(unsigned target, const void *source, bool wanted) {
#define COPY(cache)                                                               \
  asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, %3, 0;\n"                \
               "@wanted cp.async." cache ".shared.global.L2::128B [%0], [%1], %2; }" \
               ::"r"(target), "l"(source), "n"(Bytes), "r"(int(wanted)))
  if constexpr (Bytes == 16) {
    COPY("cg");
  } else {
    COPY("ca");
  }
#undef COPY
}

// Reads only the first `present` bytes, and fills the rest with zeros.
template <int Bytes>
__device__ inline void copy_or_zero_async(unsigned target, const void *source, int present) {
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
                 "r"(present));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(target), "l"(source),
                 "n"(Bytes), "r"(present));
  }
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Pending>
__device__ inline void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}
