// A batch of C = alpha * op(A) * op(B) + beta * C, as gpuperf/linalg/gemm/batched.py passes it.
#pragma once

// What a kernel is compiled for. Small batches take microseconds, so each check counts.
template <typename Element, char TransA, char TransB, bool Whole, bool Plain>
struct Form {
  using T = Element;
  static constexpr char kTransA = TransA, kTransB = TransB;
  static constexpr bool kWhole = Whole;  // tiles and slices divide M, N and K
  static constexpr bool kPlain = Plain;  // alpha = 1 and beta = 0
};

// Column-major matrices, either listed in an array of pointers or a stride apart.
template <typename T>
struct Members {
  void *data;
  long long stride, ld;
  int listed;

  __device__ T *operator[](int member) const {
    return listed ? ((T **)data)[member] : (T *)data + member * stride;
  }
};

// Divides numbers under 2^30 by multiplying.
struct Divisor {
  unsigned value, multiplier, shift;

  __device__ unsigned quotient(unsigned x) const { return uint64_t(x) * multiplier >> shift; }
};

template <typename T>
struct Batch {
  Members<T> a, b, c;
  int m, n, k, tiles;
  Divisor tiles_down, tiles_across;  // of one C
  double alpha[2], beta[2];
};

// Tiles of one member are numbered in a row, so that they share its factors in the L2.
struct Tile {
  int member, row, col;

  template <typename T>
  __device__ Tile(const Batch<T> &batch, unsigned index, int rows, int cols) {
    const unsigned across = batch.tiles_down.quotient(index);
    member = batch.tiles_across.quotient(across);
    row = (index - across * batch.tiles_down.value) * rows;
    col = (across - member * batch.tiles_across.value) * cols;
  }
};
