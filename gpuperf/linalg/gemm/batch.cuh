// A batch of C = alpha * op(A) * op(B) + beta * C, as gpuperf/linalg/gemm/batched.py passes it.
#pragma once

#include "../overlap.cuh"

// FP64 tensor cores have the rate of the FP32 units and need far fewer instructions, so single
// precision is widened on its way to them.
template <typename S>
__device__ inline S widened(S x) { return x; }
__device__ inline double widened(float x) { return x; }
__device__ inline double2 widened(float2 z) { return {z.x, z.y}; }

template <typename S>
__device__ inline void put(S &place, S x) { place = x; }
__device__ inline void put(float &place, double x) { place = x; }
__device__ inline void put(float2 &place, double2 z) { place = {float(z.x), float(z.y)}; }

enum Role {
  kExact,    // on FP64 tensor cores
  kStandIn,  // the same, unless the kernel before it has done the product
  kSplit,    // in fp16x3
};

// What a kernel is compiled for. Small batches take microseconds, so each check counts.
template <typename Element, char TransA, char TransB, bool Whole, bool Plain, Role Purpose>
struct Form {
  using Stored = Element;
  using T = decltype(widened(Stored{}));
  static constexpr Role kRole = Purpose;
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

// Alpha or beta.
template <typename T>
__device__ inline T scalar(const double (&parts)[2]) {
  if constexpr (sizeof(T) == sizeof(parts)) {
    return {parts[0], parts[1]};
  } else {
    return parts[0];
  }
}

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
  int layer;             // kSplit: unless zero, the members are one product's layers, this deep
  const unsigned *done;  // kStandIn: by the kernel before

  template <Role Purpose>
  __device__ int depth_of(int member) const {
    return Purpose == kSplit && layer ? min(layer, k - member * layer) : k;
  }

  // Every kernel begins with this.
  template <Role Purpose>
  __device__ bool is_needed() const {
    if (Purpose == kSplit) let_next_kernel_start();
    if (Purpose != kStandIn) return true;
    await_previous_kernel();
    return !__ldcg(done);
  }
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
