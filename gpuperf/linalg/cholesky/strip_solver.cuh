// X = A * R^-1 for a strip of one Block's height, which one warp holds whole in its registers.
#pragma once

#include "../async_copy.cuh"
#include "blocks.cuh"

template <typename T, int Blocks>
struct StripSolver {
  // In shared memory, in the order in which the lanes read it. Block row i of R^T has its i + 1
  // blocks and then the inverse of the last.
  T *packed;

  // All threads call this. The copies are left for the caller to commit and await.
  __device__ void fetch(const Triangle<T> &r, int warps) const {
    for (int i = 0; i < Blocks; ++i) {
      for (int j = threadIdx.x / 32; j <= i + 1; j += warps) {
        const bool present = i < r.blocks;
        const T *corner = !present ? r.lower : j <= i ? r.block(i, j) : r.inverse(i);
#pragma unroll
        for (int held = 0; held < 2; ++held) {
          copy_or_zero_async<sizeof(T)>(__cvta_generic_to_shared(place(i, j, held)),
                                        corner + r.offset(held), present ? sizeof(T) : 0);
        }
      }
    }
  }

  // Calls solved(j, block) for each block of X in turn.
  template <typename F>
  __device__ void solve(Block<T> (&strip)[Blocks], bool refine, F solved) const {
#pragma unroll
    for (int j = 0; j < Blocks; ++j) {
      const Block<T> x = divide(strip[j], square(j, j), square(j, j + 1), refine);
      solved(j, x);
      const Block<T> minus_x = negated(x);
      if constexpr (kComplex<T>) {
        // Half the columns at a time, so that one left factor is in the registers and not two.
#pragma unroll
        for (int held = 0; held < 2; ++held) {
#pragma unroll
          for (int i = j + 1; i < Blocks; ++i) {
            strip[i].add_product(minus_x.get(held), *place(i, j, held));
          }
        }
      } else {
#pragma unroll
        for (int i = j + 1; i < Blocks; ++i) add_product(strip[i], minus_x, square(i, j));
      }
    }
  }

 private:
  __device__ T *place(int i, int j, int held) const {
    return packed + (i * (i + 3) / 2 + j) * 64 + held * 32 + threadIdx.x % 32;
  }

  __device__ Square<T> square(int i, int j) const { return {*place(i, j, 0), *place(i, j, 1)}; }
};
