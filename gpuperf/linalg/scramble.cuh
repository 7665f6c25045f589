// Bits that look random, and are the same in every call.
#pragma once

__device__ inline uint64_t scrambled(uint64_t index) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  uint64_t bits = index + 1;
  for (int round = 0; round < 3; ++round) bits *= kGoldenRatio, bits ^= bits >> 32;
  return bits;
}
