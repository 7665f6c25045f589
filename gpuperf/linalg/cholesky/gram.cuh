// X^H * X over a block's rows of X, in double precision whatever X is.
//
// The columns form bands of 16. Warp i of a group sums the pairs of bands (i, i - s) for s up to
// half their number, wrapping around. That covers one of (i, j) and (j, i), with the same work for
// every scheduler. The groups share out a tile's rows.
#pragma once

#include "../householder/stack.cuh"
#include "../shared_tile.cuh"
#include "blocks.cuh"

// A slot holds one complex number or two real ones.
template <typename T, int Bands, int Warps>
struct Gram {
  using W = Wide<T>;
  static constexpr int kCols = 16 * Bands, kGroups = Warps / Bands, kSlots = 16 * kGroups;
  static constexpr int kRows = kSlots * 16 / sizeof(W), kAcross = 32 * Warps / kRows;
  static constexpr int kShifts = Bands / 2 + 1, kHalves = 16 / Block<W>::kRows;

  struct Tiles {
    complex slots[2][kCols * kSlots];
  };

  // Leaves the lower half of the transpose in `out`. Equal terms round alike, so the error of a
  // long sum can grow with its whole length. This adds at most `most_terms` in one.
  template <typename Team>
  __device__ __noinline__ static void form(Team team, Stack<T> x, int cols, int most_terms,
                                           Tiles &tiles, Triangle<W, 2 * Bands> &out) {
    Gram gram;
    constexpr bool kWidens = sizeof(T) < sizeof(W);
    const int down = threadIdx.x % kRows, across = threadIdx.x / kRows, end = team.own_rows();
    const auto tile = [&](int own) {
      return SharedTile<W, kRows, kCols>{(W *)tiles.slots[own / kRows % 2]};
    };
    // Single precision comes through the registers, so that each element is widened only once.
    T ahead[kCols / kAcross];
    const auto fetch = [&](int own) {
      const int row = team.row(own);
      if constexpr (kWidens) {
        const T *place = &x(row + down, across);
#pragma unroll
        for (int col = 0; col < kCols; col += kAcross) {
          advance(place, col ? kAcross * x.ld : 0);
          const bool has = (row + down < team.rows) & (col < kCols - 16 || col + across < cols);
          ahead[col / kAcross] = has ? *place : T{};
        }
      } else if (own < end) {
        tile(own).template fetch<32 * Warps>(&x(row < team.rows ? row : 0, 0), x.ld,
                                             team.rows - row, cols);
        commit_copies();
      }
    };
    fetch(0);
    out.fill({});
    int terms = 0;
#pragma unroll 1
    for (int own = 0; own < end; own += kRows) {
      if constexpr (kWidens) {
#pragma unroll
        for (int col = 0; col < kCols; col += kAcross) {
          tile(own)(down, across, 0, col) = converted<W>(ahead[col / kAcross]);
        }
        fetch(own + kRows);
        __syncthreads();
      } else {
        await_copies<0>();
        __syncthreads();
        fetch(own + kRows);
      }
      if (band() < Bands) gram.add({(complex *)tile(own).data + 16 * group()});
      if ((terms += kRows / kGroups) + kRows / kGroups <= most_terms && own + kRows < end) continue;
      terms = 0;
#pragma unroll 1
      for (int turn = 0; turn < kGroups; ++turn) {
        if (turn) __syncthreads();
        if (turn == group() && band() < Bands) gram.flush(out);
      }
    }
    __syncthreads();
  }

 private:
  Block<W> sums[kShifts][2][kHalves] = {};

  __device__ static int band() { return threadIdx.x / 32 / kGroups; }
  __device__ static int group() { return threadIdx.x / 32 % kGroups; }
  __device__ static int partner(int shift) { return band() - shift + (band() < shift ? Bands : 0); }
  // With an even number of bands, those half way round would be summed twice.
  __device__ static bool needs(int shift) { return 2 * shift != Bands || band() >= shift; }

  // Complex data takes its own band's halves in turn, so that one left factor is in the registers.
  __device__ void add(const SharedTile<complex, kSlots, kCols> &tile) {
#pragma unroll
    for (int own = 0; own < kHalves; ++own) {
#pragma unroll(kComplex<W> && Bands > 4 ? 1 : 2)
      for (int first = 0; first < 16; first += 8) {
#pragma unroll
        for (int slot = 0; slot < 8; slot += 4) {
          const auto of = [&](int band, int half) {
            return tile.from(first, 16 * band)(lane_in_row(), lane_row(), slot, 8 * half);
          };
          const complex one = of(band(), own), two = of(band(), 1);
#pragma unroll
          for (int shift = 0; shift < kShifts; ++shift) {
#pragma unroll
            for (int half = 0; half < 2 && needs(shift); ++half) {
              const complex other = of(shift ? partner(shift) : band(), half);
              Block<W> &to = sums[shift][half][own];
              if constexpr (kComplex<W>) {
                if (shift || half <= own) to.add_product(conjugate(one), other);
              } else {
                to.add_product(one.x, two.x, one.y, two.y, other.x, other.y);
              }
            }
          }
        }
      }
    }
  }

  // The next sum starts from what this addition has lost, as in Kahan's.
  __device__ void flush(Triangle<W, 2 * Bands> &out) {
#pragma unroll
    for (int shift = 0; shift < kShifts; ++shift) {
      const bool mirrored = band() < shift;
#pragma unroll
      for (int pair = 0; pair < 4 && needs(shift); ++pair) {
        const int own = pair / 2, half = pair % 2;
        if (!shift && half > own) continue;
        const int i = 2 * band() + own, j = 2 * partner(shift) + half;
        Stored<W> &stored = mirrored ? out(j, i) : out(i, j);
        Block<W> &block = sums[shift][half][own % kHalves];
#pragma unroll
        for (int col = 0; col < 2; ++col) {
          const int held = own / kHalves * 2 + col;
          const auto turned = [&](W z) { return mirrored ? z : conjugate(z); };
          W &place = mirrored ? stored.mirrored(col) : stored.own(col);
          const W before = turned(place), part = block.get(held), after = plus(before, part);
          place = turned(after);
          block.set(held, plus(part, plus(before, opposite(after))));
        }
      }
    }
  }
};
