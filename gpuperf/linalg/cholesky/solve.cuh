// X = A * R^-1 over a block's rows of A. X may be A.
//
// Each warp takes strips of one Block's height through its registers. As blocks of X leave, those
// of the next strip come in. It goes from the last rows to the first, since those that the Gram
// matrix read last may still be in the L2.
#pragma once

#include "../householder/stack.cuh"
#include "../sum.cuh"
#include "blocks.cuh"

// What the reflectors do not keep of the square top.
template <typename T, int Cols>
struct alignas(16) Top {
  T of_a[Cols][Cols];  // by columns
  unsigned growth;     // X's squares above the diagonal, in whole units so that any order will do
};

// With `squares`, X holds reflectors, whose diagonal is one with zeros above. It gets each warp's
// share of their squared norms, and `whole` a copy of them if it is given.
template <typename T, int Cols>
struct Vectors {
  T *whole;
  CarefulSum *squares;
  Top<T, Cols> *top;
};

constexpr int kGrowthUnits = 1024;  // in one

// In the first two rows of lanes, of the column 2 * lane_in_row() + lane_row().
template <typename W>
__device__ double column_squares(const Block<W> &block) {
  const auto own = [&](int col) {
    return fma(block.word[col], block.word[col], block.word[col + 2] * block.word[col + 2]);
  };
  const bool odd = lane_row() % 2;
  double sum = (odd ? own(1) : own(0)) + __shfl_xor_sync(~0u, odd ? own(0) : own(1), 4);
  for (int step = 8; step < 32; step *= 2) sum += __shfl_xor_sync(~0u, sum, step);
  return sum;
}

// `x` and `vectors.whole` have the same distance between columns.
template <typename Team, typename T, int Blocks>
__device__ __noinline__ void solve(Team team, Stack<T> a, Stack<T> x, int cols,
                                   Factor<Wide<T>, Blocks> &r, bool refine,
                                   Vectors<T, 8 * Blocks> vectors) {
  using W = Wide<T>;
  using Part = Block<W>;
  // Steps that share their code. Unrolled, a wide strip would wait for its instructions.
  constexpr int kRolled = Blocks <= 4 ? 1 : Blocks % 4 ? 2 : 4;
  const int warp = threadIdx.x / 32;
  // Calls visit(held, element, whether the matrix has it) for block j, and goes on to the next.
  const auto each = [&](T *&place, long long ld, int row, int j, auto visit) {
#pragma unroll
    for (int col = 0; col < 2; ++col) {
      const bool has_col = j < Blocks - 2 || 8 * j + Part::col(col) < cols;
#pragma unroll
      for (int held = col; held < Part::kHeld; held += 2) {
        visit(held, place[held / 2 * 8], has_col & (row + Part::row(held) < team.rows));
      }
      advance(place, col ? 7 * ld : ld);
    }
  };
  T ahead[Blocks][Part::kHeld], *from;
  const auto fetch = [&](int row, int j) {
    if (!j) from = &a(row + lane_row(), Part::col(0)), advance(from, 0);
    each(from, a.ld, row, j, [&](int held, T &z, bool has) { ahead[j][held] = has ? z : T{}; });
  };
  const auto row_at = [&](int own) { return own < 0 ? team.rows : team.row(own); };

  int own = team.own_rows() - (warp + 1) * Part::kRows;
#pragma unroll
  for (int j = 0; j < Blocks; ++j) fetch(row_at(own), j);
#pragma unroll 1
  while (own >= 0) {
    const int row = row_at(own), next = row_at(own -= Team::kWarps * Part::kRows);
    // A narrow strip is soon done, so the L2 gets the one after the next.
    const int soon = row_at(own - Team::kWarps * Part::kRows);
    for (int col = threadIdx.x % 32; Blocks <= 8 && col < cols && soon < team.rows; col += 32) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(&a(soon, col)));
    }
    if (vectors.squares && row < cols) {
      T *top = &vectors.top->of_a[Part::col(0)][row + lane_row()];
#pragma unroll
      for (int j = 0; j < Blocks; ++j) {
#pragma unroll
        for (int held = 0; held < Part::kHeld; ++held) {
          top[(8 * j + held % 2) * 8 * Blocks + held / 2 * 8] = ahead[j][held];
        }
      }
    }
    Part strip[Blocks];
#pragma unroll
    for (int j = 0; j < Blocks; ++j) {
#pragma unroll
      for (int held = 0; held < Part::kHeld; ++held) {
        strip[j].set(held, converted<W>(ahead[j][held]));
      }
    }
    T *to = &x(row + lane_row(), Part::col(0));
    advance(to, 0);
#pragma unroll
    for (int first = 0; first < Blocks; first += kRolled) {
#pragma unroll 1
      for (int j = first; j < first + kRolled; ++j) {
        Part solved = divide(strip[first], r.lower(j, j).load(), r.inverses[j].load(), refine);
        const Part minus = negated(solved);
        // Complex data takes half the columns at a time, so that one left factor is in the
        // registers and not two. The strip moves up by a block as it gets the last of its sums.
#pragma unroll
        for (int held = !kComplex<W>; held < 2; ++held) {
          Stored<W> *of_r = &r.lower(j, j);
#pragma unroll
          for (int i = 1; first + i < Blocks; ++i) {
            if (first + kRolled - 1 + i >= Blocks && j + i >= Blocks) break;
            of_r += j + i;
            Part sums = strip[first + i];
            if constexpr (kComplex<W>) {
              sums.add_product(minus.get(held), of_r->own(held));
            } else {
              add_product(sums, minus, of_r->load());
            }
            strip[first + i - held] = sums;
          }
        }

        const auto store = [&](int held, T &z, bool has) {
          if (has) z = converted<T>(solved.get(held));
        };
        if (vectors.squares) {
          if (row < 8 * j + 8) {
            double above = 0;
#pragma unroll
            for (int held = 0; held < Part::kHeld; ++held) {
              const int below = row + Part::row(held) - Part::col(held);
              if (below < 8 * j) above += squared(solved.get(held));
              if (below <= 8 * j) solved.set(held, number<W>(below == 8 * j));
            }
            const unsigned own_units = fmin(above, 256.) * kGrowthUnits;
            const unsigned units = __reduce_add_sync(~0u, own_units);
            if (threadIdx.x % 32 == 0) atomicAdd(&vectors.top->growth, units);
          }
          if (T *copy = to; vectors.whole) {
            advance(copy, vectors.whole - x.data), each(copy, x.ld, row, j, store);
          }
          if (const double sum = column_squares(solved); lane_row() < 2) {
            vectors.squares[(warp * Blocks + j) * 8 + Part::col(lane_row())].add(sum);
          }
        }
        each(to, x.ld, row, j, store);
      }
#pragma unroll
      for (int i = Blocks - 1; i >= first + kRolled; --i) strip[i] = strip[i - kRolled];
#pragma unroll
      for (int j = first; j < first + kRolled; ++j) fetch(next, j);
    }
  }
  __syncthreads();
}
