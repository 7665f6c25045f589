// Sums whose error hardly grows with the number of terms.
#pragma once

// Kahan's
struct CarefulSum {
  double value = 0, lost = 0;

  __device__ void add(double term) {
    const double corrected = term - lost, next = value + corrected;
    lost = (next - value) - corrected, value = next;
  }
};

__device__ inline double warp_sum(double x) {
  for (int step = 16; step; step /= 2) x += __shfl_xor_sync(~0u, x, step);
  return x;
}
