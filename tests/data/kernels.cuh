// Kernels in the forms that users bring, and some faulty ones.
#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <iostream>
#include <stdio.h>
#include <type_traits>
#include <vector>

#include "dot.cuh"

using namespace std;

namespace mine {
template <typename T, int Width>
__global__ void plain(T *C, const T *A, const T *B, size_t K, uint M, int64_t N) {
  static_assert(std::is_same<T, float>::value && twice(EXPECTED) == 14, "defines arrive");
  const uint row = blockIdx.x * Width + threadIdx.x, col = std::min<int64_t>(blockIdx.y, N - 1);
  if (row < M) C[row + col * M] = dot(A + row, M, B + col * K, K);
}
}  // namespace mine

#define PLAIN const float *A, const float *B, float *C, int M, int K
#define ELEMENT dot(A + threadIdx.x, M, B + blockIdx.x * K, K)

__global__ void through_shared(PLAIN) {
  extern __shared__ float staged[];
  staged[15000 + threadIdx.x] = ELEMENT;
  C[threadIdx.x + blockIdx.x * M] = staged[15000 + threadIdx.x];
}

__global__ void through_half(PLAIN) {
  C[threadIdx.x + blockIdx.x * M] = __half2float(__float2half(ELEMENT));
}

__global__ void unguarded(PLAIN) { C[threadIdx.x + blockIdx.x * M] = ELEMENT; }

__global__ void illegal_address(PLAIN) { C[1ull << 40] = 0; }

// A hang that ends by itself after some seconds, should the timeout fail to end it.
__global__ void slow(PLAIN) {
  const long long began = clock64();
  while (clock64() - began < 8'000'000'000) {}
}

__global__ void by_pointers(const double **A, const double **B, double **C, int M, int K) {
  const int member = blockIdx.y;
  C[member][threadIdx.x + blockIdx.x * M] =
      dot(A[member] + threadIdx.x, M, B[member] + blockIdx.x * K, K);
}

// Follows the pointer array for C, but takes the members of A to be contiguous.
__global__ void assumes_strides(const double *A, const double **B, double **C, int M, int K) {
  const int member = blockIdx.y;
  C[member][threadIdx.x + blockIdx.x * M] =
      dot(A + member * M * K + threadIdx.x, M, B[member] + blockIdx.x * K, K);
}
