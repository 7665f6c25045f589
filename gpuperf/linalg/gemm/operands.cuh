// The matrices of C = alpha * A * B + beta * C, as gpuperf/linalg/gemm/product.py passes them.
#pragma once

#include "../overlap.cuh"

// A by its rows or B by its columns. Either is a set of lines of k elements.
struct Factor {
  const float *data;
  long long ld;
  int lines, k;

  template <bool AlongK>  // whether a line's elements are neighbours in memory
  __device__ const float *at(int line, int depth) const {
    return data + (AlongK ? line * ld + depth : depth * ld + line);
  }
};

// Column-major.
struct Result {
  float *data;
  long long ld;
  int rows, cols;
  float alpha, beta;

  // Stores runs of four rows, except for what lies outside C or before `corner`.
  template <bool Vectors, bool ReadsC>
  struct Writer {
    const Result &c;

    __device__ void store(int row, int col, const float (&sums)[4], int2 corner = {}) const {
      constexpr int kWidth = Vectors ? 4 : 1;
      struct alignas(kWidth * sizeof(float)) Run {
        float value[kWidth];
      } *out = (Run *)(c.data + col * c.ld + row);
#pragma unroll
      for (int i = 0; i < 4; i += kWidth, ++out) {
        const bool owned =
            (row + i >= corner.x) & (row + i < c.rows) & (col >= corner.y) & (col < c.cols);
        Run run = {};
        // With beta = 0, C may hold NaN and must not be read.
        if (ReadsC && owned & c.beta != 0.0f) run = *out;
#pragma unroll
        for (int e = 0; e < kWidth; ++e) {
          const float product = c.alpha * sums[i + e];
          run.value[e] = ReadsC ? fmaf(c.beta, run.value[e], product) : product;
        }
        if (owned) *out = run;
      }
    }
  };

  // Calls `with` on the fastest Writer that serves, so that no store has a branch of its own.
  template <typename F>
  __device__ void write(F with) const {
    if (((size_t)data / sizeof(float) | ld | rows) % 4) {
      with(Writer<false, true>{*this});
    } else if (beta != 0.0f) {
      with(Writer<true, true>{*this});
    } else {
      with(Writer<true, false>{*this});
    }
  }
};
