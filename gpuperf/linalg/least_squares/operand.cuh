// Matrices with any strides, in the caller's type T or in double precision, and tiles of them.
#pragma once

#include "../householder/numbers.cuh"
#include "../sum.cuh"

__device__ inline int lane() { return threadIdx.x % 32; }
__device__ inline int warp() { return threadIdx.x / 32; }
__device__ inline int warps() { return blockDim.x / 32; }

__device__ inline complex warp_sum(complex z) { return {warp_sum(z.x), warp_sum(z.y)}; }

template <typename W>
__device__ W from_lane(W z, int from) {
  const double x = __shfl_sync(~0u, real(z), from);
  return number<W>(x, kPair<W> ? __shfl_sync(~0u, imaginary(z), from) : 0);
}

template <typename W>
__device__ W reciprocal(W z) {
  return scaled(conjugated(z), 1 / squared(z));
}

// Every thread gets the block's two sums. A kernel calls it once.
__device__ inline void block_sums(double &first, double &second) {
  __shared__ double of_warps[2][32];
  first = warp_sum(first), second = warp_sum(second);
  if (lane() == 0) of_warps[0][warp()] = first, of_warps[1][warp()] = second;
  __syncthreads();
  first = warp_sum(lane() < warps() ? of_warps[0][lane()] : 0);
  second = warp_sum(lane() < warps() ? of_warps[1][lane()] : 0);
}

struct Operand {
  void *data;
  long long member, row, col;
  int is_callers, conjugates;

  __device__ bool is_by_rows() const { return llabs(col) < llabs(row); }
};

template <typename T>
__device__ Wide<T> read(const Operand &x, long long member, int row, int col) {
  const long long at = member * x.member + row * x.row + col * x.col;
  const Wide<T> value = x.is_callers ? converted<Wide<T>>(static_cast<const T *>(x.data)[at])
                                     : static_cast<const Wide<T> *>(x.data)[at];
  return x.conjugates ? conjugated(value) : value;
}

template <typename T>
__device__ void write(const Operand &x, long long member, int row, int col, Wide<T> value) {
  const long long at = member * x.member + row * x.row + col * x.col;
  if (x.is_callers) {
    static_cast<T *>(x.data)[at] = converted<T>(value);
  } else {
    static_cast<Wide<T> *>(x.data)[at] = value;
  }
}

// Column-major. `ld` is odd, so that a warp reads a row without conflicts.
template <typename W>
struct Tile {
  W *data;
  int ld, rows;

  __device__ W &operator()(int i, int j) const { return data[j * ld + i]; }
};

// Calls visit(i, j) for each element, with neighbouring threads on x's nearer neighbours.
template <typename Visit>
__device__ void for_each(const Operand &x, int rows, int cols, Visit visit) {
  const bool by_rows = x.is_by_rows();
#pragma unroll 4
  for (int index = threadIdx.x; index < rows * cols; index += blockDim.x) {
    visit(by_rows ? index / cols : index % rows, by_rows ? index % cols : index / rows);
  }
}
