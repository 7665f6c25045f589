// 8 x 8 blocks in the tensor cores' registers, and a triangle of them in memory.
//
// A block of sums is also a valid left factor, once the right factor's rows are taken in the
// same order as its columns. So a chain of products never leaves the registers.
#pragma once

#include "../householder/numbers.cuh"

// A thread's two elements of an 8 x 8 block, at the same places as in a Block.
template <typename W>
struct Square {
  W held[2];

  __device__ static int col(int held) { return 2 * lane_in_row() + held; }

  __device__ static Square of(const Block<W> &block) { return {block.get(0), block.get(1)}; }

  __device__ Block<W> block() const {
    Block<W> found = {};
    found.set(0, held[0]), found.set(1, held[1]);
    return found;
  }

  __device__ Square conjugates() const { return {conjugate(held[0]), conjugate(held[1])}; }

  __device__ Square minus(const Block<W> &other) const {
    return {plus(held[0], opposite(other.get(0))), plus(held[1], opposite(other.get(1)))};
  }
};

// An 8 x 8 block in memory, in the order in which the lanes read it.
template <typename W>
struct Stored {
  W word[2][32];

  __device__ W &at(int row, int col) { return word[col % 2u][4 * row + col / 2u]; }
  __device__ W &own(int held) { return word[held][threadIdx.x % 32]; }
  __device__ W &mirrored(int held) { return at(Square<W>::col(held), lane_row()); }
  __device__ Square<W> load() { return {own(0), own(1)}; }
  __device__ Square<W> transposed() { return {mirrored(0), mirrored(1)}; }
  __device__ void store(const Square<W> &x) { own(0) = x.held[0], own(1) = x.held[1]; }
};

// The lower half of a matrix. An upper triangular factor is stored as its transpose.
template <typename W, int Blocks>
struct Triangle {
  static constexpr int kCount = Blocks * (Blocks + 1) / 2;

  Stored<W> blocks[kCount];

  __device__ Stored<W> &operator()(int i, int j) { return blocks[i * (i + 1) / 2u + j]; }
  __device__ W &at(int row, int col) { return (*this)(row / 8u, col / 8u).at(row % 8u, col % 8u); }

  __device__ void fill(W value) {
    for (int index = threadIdx.x; index < 64 * kCount; index += blockDim.x) {
      blocks[0].word[0][index] = value;
    }
  }

  // Calls visit(i, j) for every `step`th block.
  template <typename Visit>
  __device__ static void each(int first, int step, Visit visit) {
#pragma unroll 1
    for (int i = 0, j = first;; j += step) {
      while (j > i && i < Blocks) j -= ++i;
      if (i == Blocks) return;
      visit(i, j);
    }
  }
};

template <typename W, int Blocks>
struct Factor {
  Triangle<W, Blocks> lower;
  Stored<W> inverses[Blocks];  // of the diagonal blocks
};

// The compiler may not look through this, or it would keep every column's offset in registers.
template <typename T>
__device__ void advance(T *&place, long long distance) {
  place += distance;
  asm volatile("" : "+l"(place));
  __builtin_assume(__isGlobal(place));
}

// By all of a block's threads, or by every `count`th block's.
template <int Threads, typename Whole>
__device__ __noinline__ void copy(Whole &to, const Whole &from, int first = 0, int count = 1) {
  constexpr int kUnits = sizeof(Whole) / 16, kAtOnce = kUnits > 4 * Threads ? 10 : 4;
  const int step = count * Threads;
#pragma unroll 1
  for (int start = first * Threads + threadIdx.x; start < kUnits; start += kAtOnce * step) {
    double2 units[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (start + i * step < kUnits) units[i] = ((const double2 *)&from)[start + i * step];
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (start + i * step < kUnits) ((double2 *)&to)[start + i * step] = units[i];
    }
  }
}

template <typename W>
__device__ Block<W> negated(Block<W> block) {
#pragma unroll
  for (double &word : block.word) word = negated(word);
  return block;
}

// sums += left * right^T
template <typename W>
__device__ void add_product(Block<W> &sums, const Block<W> &left, const Square<W> &right) {
  if constexpr (kComplex<W>) {
    sums.add_product(left.get(0), right.held[0]);
    sums.add_product(left.get(1), right.held[1]);
  } else {
    sums.add_product(left.word[0], left.word[2], left.word[1], left.word[3], right.held[0],
                     right.held[1]);
  }
}

template <typename W>
__device__ Block<W> product(const Block<W> &left, const Square<W> &right) {
  Block<W> sums = {};
  add_product(sums, left, right);
  return sums;
}

// The x with x * lower^T = sums. The inverse alone leaves a residual of the block's condition
// number times the roundoff. Refining squares that, which is enough up to a condition of 1e8.
template <typename W>
__device__ Block<W> divide(Block<W> sums, const Square<W> &lower, const Square<W> &inverse,
                           bool refine) {
  Block<W> x = product(sums, inverse);
  if (refine) {
    add_product(sums, negated(x), lower);
    add_product(x, sums, inverse);
  }
  return x;
}
