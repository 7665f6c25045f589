// Values that follow from their index alone, and the count of those that came out wrong.
// common.py has the same for the host.
#pragma once

using Word = unsigned long long;

// SplitMix64's output for a counter.
__device__ inline Word mixed(Word counter) {
  Word x = counter * 0x9E3779B97F4A7C15ull;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ull;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBull;
  return x ^ (x >> 31);
}

struct Tally {
  Word count, index, found, expected;  // The last three are of whichever was counted first.
};

__device__ inline void note(Tally *tally, Word index, Word found, Word expected) {
  if (atomicAdd(&tally->count, 1ull) == 0) {
    tally->index = index;
    tally->found = found;
    tally->expected = expected;
  }
}

__device__ inline Word first_index() { return Word(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline Word index_step() { return Word(gridDim.x) * blockDim.x; }
