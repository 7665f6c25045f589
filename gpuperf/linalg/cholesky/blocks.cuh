// Matrices as 8-column blocks in the tensor cores' registers, and the triangular solve on them.
//
// A block of sums is also a valid left factor, once the right factor's rows are taken in the
// same order as its columns. So a chain of products never leaves the registers.
#pragma once

#include "../mma.cuh"

// Column-major. Elements outside it read as zero and are not written.
template <typename T>
struct Matrix {
  T *data;
  long long ld;
  int rows, cols;

  __device__ T *at(int row, int col) const { return data + col * ld + row; }
  __device__ bool has(int row, int col) const { return (row < rows) & (col < cols); }

  __device__ Block<T> load(int first_row, int first_col) const {
    Block<T> block;
#pragma unroll
    for (int held = 0; held < block.kHeld; ++held) {
      const int row = first_row + block.row(held), col = first_col + block.col(held);
      block.set(held, has(row, col) ? *at(row, col) : T{});
    }
    return block;
  }

  __device__ void store(int first_row, int first_col, const Block<T> &block) const {
#pragma unroll
    for (int held = 0; held < block.kHeld; ++held) {
      const int row = first_row + block.row(held), col = first_col + block.col(held);
      if (has(row, col)) *at(row, col) = block.get(held);
    }
  }
};

// An upper triangular factor, stored as its transpose, with whole 8 x 8 blocks.
template <typename T>
struct Triangle {
  T *lower;
  T *inverses;  // of the diagonal blocks, one under the other
  int ld, blocks;

  __device__ T *block(int i, int j) const { return lower + 8 * ((long long)j * ld + i); }
  __device__ T *inverse(int i) const { return inverses + 8 * i; }
  // From a block's corner to an element that this thread holds.
  __device__ int offset(int held) const { return Block<T>::col(held) * ld + lane_row(); }
};

// A thread's two elements of an 8 x 8 block, at the same places as in a Block.
template <typename T>
struct Square {
  T held[2];
};

template <typename T>
__device__ Block<T> negated(Block<T> block) {
#pragma unroll
  for (double &word : block.word) word = negated(word);
  return block;
}

// sums += left * right^T
template <typename T>
__device__ void add_product(Block<T> &sums, const Block<T> &left, const Square<T> &right) {
  if constexpr (kComplex<T>) {
    sums.add_product(left.get(0), right.held[0]);
    sums.add_product(left.get(1), right.held[1]);
  } else {
    sums.add_product(left.word[0], left.word[2], left.word[1], left.word[3], right.held[0],
                     right.held[1]);
  }
}

// The x with x * lower^T = sums. The inverse alone leaves a residual of the block's condition
// number times the roundoff. Refining squares that, which is enough up to a condition of 1e8.
template <typename T>
__device__ Block<T> divide(Block<T> sums, const Square<T> &lower, const Square<T> &inverse,
                           bool refine) {
  Block<T> x = {};
  add_product(x, sums, inverse);
  if (refine) {
    add_product(sums, negated(x), lower);
    add_product(x, sums, inverse);
  }
  return x;
}
