// One warp's Rows x Cols part of one C in fp16x3, split in registers with no pass before.
// Each line is scaled anew for every 32 of k, which the four lanes that hold it can do by
// themselves. A step that the halves cannot hold is multiplied in FP32.
#pragma once

#include "batched_patch.cuh"
#include "halves.cuh"

template <typename Form, int Rows, int Cols>
struct Patch<Form, Rows, Cols, true> {
  static constexpr int kDepth = 32, kDown = Rows / 16, kAcross = Cols / 8;
  static constexpr int kOfA = 2 * kDown, kLines = kOfA + kAcross;

  // A thread has every eighth line of A and then of B, and every fourth element of those. That is
  // not the tensor cores' order of k, but any order will do that both factors share.
  struct Terms {
    float line[kLines][8];
  };

  template <typename A, typename B>
  __device__ static Terms read(A a, B b, int depth) {
    Terms terms;
#pragma unroll
    for (int i = 0; i < kLines; ++i) {
#pragma unroll
      for (int e = 0; e < 8; ++e) {
        terms.line[i][e] = i < kOfA ? a(8 * i, depth + 4 * e) : b(8 * (i - kOfA), depth + 4 * e);
      }
    }
    return terms;
  }

  __device__ void add(const Terms &terms) {
    int exponents[kLines];
    bool held = true;
#pragma unroll
    for (int i = 0; i < kLines; ++i) held &= measure(terms.line[i], exponents[i]);
    if (__all_sync(~0u, held)) {
      add_split(terms, exponents);
    } else {
      add_in_fp32(terms);
    }
  }

  __device__ void store(const Batch<float> &batch, float *c, int row, int col) const {
    Patch<Form, Rows, Cols, false> wide;
    each([&](int i, int j, int held) { wide.sums[i][j]->set(held, sums[i][j][held]); });
    wide.store(batch, c, row, col);
  }

 private:
  // Of a line's largest element. Within these, undoing one factor's scale leaves a normal number.
  static constexpr int kLeastExponent = -80, kMostExponent = 100;
  static constexpr int kScaledExponent = 14, kHeldExponents = 28;

  float sums[kDown][kAcross][4] = {};

  template <typename F>
  __device__ static void each(F with) {
#pragma unroll
    for (int i = 0; i < kDown * kAcross * 4; ++i) with(i / 4 / kAcross, i / 4 % kAcross, i % 4);
  }

  // Finds the exponent of the line's largest element, and whether this thread's are all held.
  __device__ static bool measure(const float (&line)[8], int &exponent) {
    unsigned most = 0, under_least = ~0u;
#pragma unroll
    for (float x : line) {
      // Without its sign. Less one, a zero is larger than any other.
      const unsigned bits = __float_as_uint(x) * 2;
      most = max(most, bits), under_least = min(under_least, bits - 1);
    }
    most = max(most, __shfl_xor_sync(~0u, most, 1));
    most = max(most, __shfl_xor_sync(~0u, most, 2));
    exponent = max(int(most >> 24) - 127, kLeastExponent);
    const unsigned least_held = unsigned(exponent - kHeldExponents + 127) << 24;
    return (exponent <= kMostExponent) & (under_least >= least_held - 1);
  }

  __device__ static void multiply(float (&sum)[4], const unsigned *upper, const unsigned *lower,
                                  const unsigned *right) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
          " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(upper[i]), "r"(lower[i]), "r"(upper[i + 1]), "r"(lower[i + 1]), "r"(right[i]),
            "r"(right[i + 1]));
    }
  }

  // What lane `t` has of the line of B that gives this thread's element `held` its column.
  __device__ static float of_column(float own, int held, int t = 0) {
    return __shfl_sync(~0u, own, Block<double>::col(held) * 4 + t);
  }

  __device__ void add_split(const Terms &terms, const int (&exponents)[kLines]) {
    Halves halves[kLines];
    float undo[kLines];
#pragma unroll
    for (int i = 0; i < kLines; ++i) {
      float x[8];
#pragma unroll
      for (int e = 0; e < 8; ++e) {
        x[e] = terms.line[i][e] * power_of_two(kScaledExponent - exponents[i]);
      }
      halves[i] = Halves::of(x), undo[i] = power_of_two(exponents[i] - kScaledExponent);
    }
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
      const Halves &right = halves[kOfA + j];
      const float undo_b[] = {of_column(undo[kOfA + j], 0), of_column(undo[kOfA + j], 1)};
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
        const Halves &upper = halves[2 * i], &lower = halves[2 * i + 1];
        float highs[4] = {}, crosses[4] = {};
        multiply(highs, upper.high, lower.high, right.high);
        multiply(crosses, upper.high, lower.high, right.low);
        multiply(crosses, upper.low, lower.low, right.high);
#pragma unroll
        for (int held = 0; held < 4; ++held) {
          const float step = fmaf(crosses[held], 1 / kLowScale, highs[held]);
          sums[i][j][held] = fmaf(step * undo[2 * i + held / 2], undo_b[held % 2], sums[i][j][held]);
        }
      }
    }
  }

  __device__ void add_in_fp32(const Terms &terms) {
    float step[kDown][kAcross][4] = {};
#pragma unroll 1
    for (int t = 0; t < 4; ++t) {
#pragma unroll
      for (int e = 0; e < 8; ++e) {
        float left[kOfA], right[kAcross][2];
#pragma unroll
        for (int i = 0; i < kOfA; ++i) {
          left[i] = __shfl_sync(~0u, terms.line[i][e], lane_row() * 4 + t);
        }
#pragma unroll
        for (int j = 0; j < 2 * kAcross; ++j) {
          right[j / 2][j % 2] = of_column(terms.line[kOfA + j / 2][e], j % 2, t);
        }
        each([&](int i, int j, int held) {
          step[i][j][held] += left[2 * i + held / 2] * right[j][held % 2];
        });
      }
    }
    each([&](int i, int j, int held) { sums[i][j][held] += step[i][j][held]; });
  }
};
