#pragma once

inline constexpr size_t twice(size_t x) { return 2 * x; }

template <typename T>
__device__ T dot(const T *x, size_t x_step, const T *y, size_t count) {
  T sum = 0;
  for (size_t i = 0; i < count; ++i) sum += x[i * x_step] * y[i];
  return sum;
}
