// What the small kernels tell each other, and how warps of one launch pass on blocks.
//
// A word is its own flag: it holds a certain NaN until it is published. That takes one trip
// through the L2, where data, fence and flag would take three.
#pragma once

#include "blocks.cuh"

enum Verdict : int { kShift, kLast, kGiveUp };

// Zero at first. Each kernel leaves the counters at zero.
struct Tally {
  unsigned long long distance;
  unsigned hopeless, arrivals, tickets;
  Verdict verdict;
};

constexpr long long kPending = -1;

__device__ inline void withdraw(double *word) { *word = __longlong_as_double(kPending); }
__device__ inline bool is_pending(double x) { return __double_as_longlong(x) == kPending; }

// The small kernels compute in complex numbers for either type; latency is all they cost.
using Small = Square<complex>;

__device__ inline complex widened(double x) { return {x, 0}; }
__device__ inline complex widened(complex z) { return z; }

template <typename T>
__device__ T narrowed(complex z) {
  if constexpr (kComplex<T>) {
    return z;
  } else {
    return z.x;
  }
}

__device__ inline Block<complex> as_block(const Small &square) {
  return {square.held[0].x, square.held[1].x, square.held[0].y, square.held[1].y};
}

__device__ inline Small as_square(const Block<complex> &block) {
  return {block.get(0), block.get(1)};
}

template <typename T>
__device__ void publish(const Triangle<T> &triangle, T *corner, const Small &square) {
  // An input's NaN can have those very bits, and its readers would wait for ever.
  const auto safe = [](double x) { return is_pending(x) ? double(NAN) : x; };
#pragma unroll
  for (int held = 0; held < 2; ++held) {
    const T *place = corner + triangle.offset(held);
    const double x = safe(square.held[held].x), y = safe(square.held[held].y);
    if constexpr (kComplex<T>) {
      asm volatile("st.relaxed.gpu.global.v2.f64 [%0], {%1, %2};" ::"l"(place), "d"(x), "d"(y));
    } else {
      asm volatile("st.relaxed.gpu.global.f64 [%0], %1;" ::"l"(place), "d"(x));
    }
  }
}

template <typename T>
__device__ bool peek(const Triangle<T> &triangle, const T *corner, Small &square) {
  bool whole = true;
#pragma unroll
  for (int held = 0; held < 2; ++held) {
    const T *place = corner + triangle.offset(held);
    double x, y = 0;
    if constexpr (kComplex<T>) {
      asm volatile("ld.relaxed.gpu.global.v2.f64 {%0, %1}, [%2];" : "=d"(x), "=d"(y) : "l"(place));
    } else {
      asm volatile("ld.relaxed.gpu.global.f64 %0, [%1];" : "=d"(x) : "l"(place));
    }
    square.held[held] = {x, y};
    whole &= !is_pending(x) & !is_pending(y);
  }
  return whole;
}

// Two blocks, once both are published. A warp with time to spare looks less often.
template <typename T>
__device__ void receive(const Triangle<T> &triangle, const T *one, const T *other, Small &first,
                        Small &second, int pause_ns) {
  while (!__all_sync(~0u, peek(triangle, one, first) & peek(triangle, other, second))) {
    if (pause_ns) __nanosleep(pause_ns);
  }
}
