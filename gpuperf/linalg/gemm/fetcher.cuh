// Copies slices of a factor to shared memory. A slice lands as [k][line], however the factor
// lies, so the multiplication has one form.
#pragma once
#include "../async_copy.cuh"
#include "operands.cuh"

enum Access {
  kAcrossVectors,  // neighbouring lines are neighbours in memory, and aligned in fours
  kAcross,         // the same, not aligned
  kAlong,          // a line is contiguous; single elements are copied, which transposes it
};

// Narrow means that the factor has fewer than Side lines. Any other has its last tile moved
// back inside it, so that the main loop checks no bounds.
template <int Side, int Depth, int Threads, Access How, bool Narrow>
struct Fetcher {
  static constexpr bool kAlongK = How == kAlong;
  static constexpr int kWidth = How == kAcrossVectors ? 4 : 1;
  // The padding spreads the 8 k x 4 lines that a warp transposes over all 32 banks.
  static constexpr int kPitch = Side + (kAlongK ? 4 : 0), kFloats = Depth * kPitch;
  // The threads as a grid over a slice. It is as narrow in the contiguous direction as
  // coalescing allows, because steps in that direction need no address arithmetic.
  static constexpr int kFewest = kAlongK ? 8 : 32 / kWidth;
  static constexpr int kFast = kAlongK || kFewest > Threads / Depth ? kFewest : Threads / Depth;
  static constexpr int kLineStep = kAlongK ? Threads / kFast : kFast * kWidth;
  static constexpr int kDepthStep = kAlongK ? kFast : Threads / kFast;
  static_assert(Side % kLineStep == 0 && Depth % kDepthStep == 0, "the threads must tile a slice");
  // A run is a thread's copies from one address. A slice takes all runs, in order.
  static constexpr int kRuns = kAlongK ? Side / kLineStep : Depth / kDepthStep;
  static constexpr int kRunCopies = kAlongK ? Depth / kDepthStep : Side / kLineStep;

  const Factor &factor;
  const int line = kAlongK ? threadIdx.x / kFast : threadIdx.x % kFast * kWidth;
  const int depth = kAlongK ? threadIdx.x % kFast : threadIdx.x / kFast;
  const int origin;
  const float *next;

  __device__ Fetcher(const Factor &factor, int tile)
      : factor(factor), origin(Narrow ? 0 : min(tile * Side, factor.lines - Side)) {}

  __device__ void seek(int slice) {
    next = factor.at<kAlongK>(origin + line, slice * Depth + depth);
  }

  // `slice` is where it lands. If Partial, elements from k = `end` on are zero. Lines that a
  // narrow factor lacks may hold anything, since they reach no sum that is stored.
  template <bool Partial = false>
  __device__ void fetch_run(int run, unsigned slice, bool wanted, int end = Depth) {
#pragma unroll
    for (int copy = 0; copy < kRunCopies; ++copy) {
      const int i = (kAlongK ? run : copy) * kLineStep, j = (kAlongK ? copy : run) * kDepthStep;
      const float *source = next + (kAlongK ? j : i);
      const unsigned target = slice + ((depth + j) * kPitch + line + i) * 4;
      const bool present = wanted && (!Narrow || line + i < factor.lines);
      if (Partial) {
        const bool inside = present && depth + j < end;
        copy_or_zero_async<4 * kWidth>(target, inside ? source : factor.data, inside * 4 * kWidth);
      } else {
        copy_async<4 * kWidth>(target, source, present);
      }
    }
    next += (kAlongK ? kLineStep : kDepthStep) * factor.ld;
    if (kAlongK && run == kRuns - 1) next += Depth - Side * factor.ld;
    asm volatile("" : "+l"(next));  // One address in registers, not one for each run.
  }

  template <bool Partial>
  __device__ void fetch(unsigned slice, int end = Depth) {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) fetch_run<Partial>(run, slice, true, end);
  }
};
