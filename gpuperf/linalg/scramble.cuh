// A number between -1 and 1 that looks random, and is the same in every call.
#pragma once

__device__ inline double uniform(uint64_t index) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  uint64_t bits = index + 1;
  for (int round = 0; round < 3; ++round) bits *= kGoldenRatio, bits ^= bits >> 32;
  return static_cast<long long>(bits) * 0x1p-63;
}
