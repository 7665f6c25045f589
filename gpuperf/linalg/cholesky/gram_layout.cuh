// Where `gram` leaves the partial sums that `judge` adds up.
//
// Warp i of a group sums the blocks (i, i - s) for s up to half the width, wrapping around. That
// covers one of (i, j) and (j, i), with the same work for every warp.
#pragma once

#include "../mma.cuh"

template <typename T>
struct Partials {
  static constexpr int kWords = 64 * sizeof(T) / sizeof(double);  // of a block

  double *data;
  int width;  // of a panel, in blocks
  int count;  // of partial sums for each block

  // From one partial sum to the next.
  __device__ int stride() const { return (width / 2 + 1) * kWords; }

  // Word w of lane l is at 32 * w + l from here.
  __device__ double *block(int panel, int i, int shift, int part = 0) const {
    return data + ((long long)(panel * width + i) * count + part) * stride() + shift * kWords;
  }
};
