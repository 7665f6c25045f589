// One warp's Rows x Cols part of one C.
#pragma once

#include "batch.cuh"
#include "../mma.cuh"

template <typename Form, int Rows, int Cols, bool Split = Form::kRole == kSplit>
struct Patch {
  using T = typename Form::T;
  using Stored = typename Form::Stored;
  static constexpr int kDepth = kComplex<T> ? 4 : 8;  // of one step along k
  static constexpr int kDown = Rows / Block<T>::kRows, kAcross = Cols / 8;

  // A thread's part of both factors for one step.
  struct Terms {
    Stored a[kDown][kComplex<T> ? 1 : 4], b[kAcross][kComplex<T> ? 1 : 2];
  };

  // A complex A times B's real part and times its imaginary part. Kept apart, they let the tensor
  // cores take both factors as they are loaded, with no register moved or negated.
  Block<T> sums[kDown][kAcross][kComplex<T> ? 2 : 1] = {};

  // a(row, depth) gives op(A) at (row + lane_row(), depth + lane_in_row()), and b likewise the
  // transpose of op(B). Neither conjugates.
  template <typename A, typename B>
  __device__ static Terms read(A a, B b, int depth) {
    Terms terms;
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int e = 0; e < (kComplex<T> ? 1 : 4); ++e) {
        terms.a[i][e] = a(i * Block<T>::kRows + e % 2 * 8, depth + e / 2 * 4);
      }
    }
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
#pragma unroll
      for (int e = 0; e < (kComplex<T> ? 1 : 2); ++e) terms.b[j][e] = b(j * 8, depth + e * 4);
    }
    return terms;
  }

  __device__ void add(const Terms &terms) {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const Stored *a = terms.a[i], *b = terms.b[j];
        if constexpr (kComplex<T>) {
          sums[i][j][0].add_product(a->x, a->y, b->x), sums[i][j][1].add_product(a->x, a->y, b->y);
        } else {
          sums[i][j][0].add_product(a[0], a[1], a[2], a[3], b[0], b[1]);
        }
      }
    }
  }

  __device__ void store(const Batch<Stored> &batch, Stored *c, int row, int col) {
    __builtin_assume(__isGlobal(c));
    const T alpha = scalar<T>(batch.alpha), beta = scalar<T>(batch.beta);
    // All reads come first, since a write would hold up the next one.
    visit(batch, c, row, col, [&](Block<T> *sum, int held, Stored *place, bool inside) {
      T value = total(sum, held);
      if constexpr (!Form::kPlain) {
        // With beta = 0, C may hold NaN and must not be read.
        value = times(beta, inside && !is_zero(beta) ? widened(*place) : T{}, times(alpha, value));
      }
      sum->set(held, value);
    });
    visit(batch, c, row, col, [](Block<T> *sum, int held, Stored *place, bool inside) {
      if (inside) put(*place, sum->get(held));
    });
  }

 private:
  __device__ static T total(const Block<T> *sum, int held) {
    if constexpr (kComplex<T>) {
      const auto by = [&](int part) {
        return Form::kTransA == 'C' ? conjugate(sum[part].get(held)) : sum[part].get(held);
      };
      constexpr double kSign = Form::kTransB == 'C' ? -1 : 1;
      return {by(0).x - kSign * by(1).y, by(0).y + kSign * by(1).x};
    } else {
      return sum->get(held);
    }
  }

  template <typename F>
  __device__ void visit(const Batch<Stored> &batch, Stored *c, int first_row, int first_col,
                        F with) {
    const int row = first_row + lane_row();
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
#pragma unroll
        for (int held = 0; held < Block<T>::kHeld; ++held) {
          const int col = first_col + j * 8 + Block<T>::col(held);
          const int down = i * Block<T>::kRows + held / 2 * 8;
          const bool inside = Form::kWhole || (down < batch.m - row) & (col < batch.n);
          with(sums[i][j], held, c + col * batch.c.ld + row + down, inside);
        }
      }
    }
  }
};
