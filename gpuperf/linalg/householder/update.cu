// C -= Left * (Right^H * C) for up to Width reflectors, on the FP64 tensor cores for every dtype.
//
// A cluster takes Cols columns of one member, and each of its warps some of their rows. Operands
// go from global memory straight into fragments, and the second reading of C finds it in a cache.
// Memory limits it.
#include "../overlap.cuh"
#include "cluster.cuh"
#include "numbers.cuh"
#include "stack.cuh"

template <typename T>
struct Columns {
  Stack<T> source, target;  // which may be the same
  int count;
};

template <typename T>
struct Update {
  Stack<T> left, right;
  Columns<T> first, second;
  int rows, reflectors, ranks;
};

// Equal terms round alike, so the error of one long sum can grow with its whole length.
constexpr int kRowsPerSum = 64;

template <typename T, int Width, int Cols>
struct Tile {
  using W = Wide<T>;
  using Sums = Block<W>;
  static constexpr int kLd = Width + 4, kSize = Cols * kLd, kHalves = Sums::kRows / 8;

  Stack<T> source, target;
  int begin, end, col, cols, reflectors;  // this warp's rows, the cluster's columns

  // Past the edge it reads the last column again, and drops the result.
  __device__ W element(int row, int own) const {
    return row < end ? converted<W>(source.read(row, col + min(own, cols - 1))) : W{};
  }

  __device__ W factor(const Stack<T> &x, int row, int reflector) const {
    return row < end ? converted<W>(x(row, min(reflector, reflectors - 1))) : W{};
  }

  __device__ static void add(Sums &sums, const W *left, W right) {
    if constexpr (kPair<T>) {
      sums.add_product(left[0], right);
    } else {
      sums.add_product(left[0], left[1], right);
    }
  }

  // Right^H * C over this warp's rows.
  __device__ void project(const Stack<T> &right, W *out) const {
    Sums sums[Width / Sums::kRows][Cols / 8] = {};
    int start = begin;
    do {
      for (int row = start; row < min(end, start + kRowsPerSum); row += 8) {
        W v[2][Width / 8], c[2][Cols / 8];
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const int own = row + 4 * half + lane_in_row();
#pragma unroll
          for (int j = 0; j < Cols / 8; ++j) c[half][j] = element(own, 8 * j + lane_row());
#pragma unroll
          for (int i = 0; i < Width / 8; ++i) v[half][i] = factor(right, own, 8 * i + lane_row());
        }
#pragma unroll
        for (int half = 0; half < 2; ++half) {
#pragma unroll
          for (W &z : v[half]) z = conjugate(z);
#pragma unroll
          for (int i = 0; i < Width / Sums::kRows; ++i) {
#pragma unroll
            for (int j = 0; j < Cols / 8; ++j) add(sums[i][j], v[half] + i * kHalves, c[half][j]);
          }
        }
      }
#pragma unroll
      for (int i = 0; i < Width / Sums::kRows; ++i) {
#pragma unroll
        for (int j = 0; j < Cols / 8; ++j) {
#pragma unroll
          for (int held = 0; held < Sums::kHeld; ++held) {
            W &place = out[(8 * j + Sums::col(held)) * kLd + i * Sums::kRows + Sums::row(held)];
            const W before = start == begin ? W{} : place, part = sums[i][j].get(held);
            place = plus(before, part);
            // The next part starts from what this addition has lost, as in Kahan's sum.
            sums[i][j].set(held, plus(part, plus(before, opposite(place))));
          }
        }
      }
    } while ((start += kRowsPerSum) < end);
  }

  // C += Left * weights
  __device__ void apply(const Stack<T> &left, const W *weights) const {
    for (int row = begin; row < end; row += Sums::kRows) {
      Sums c[Cols / 8];
      W y[Width / 4][kHalves];
#pragma unroll
      for (int j = 0; j < Cols / 8; ++j) {
#pragma unroll
        for (int held = 0; held < Sums::kHeld; ++held) {
          c[j].set(held, element(row + Sums::row(held), 8 * j + Sums::col(held)));
        }
      }
#pragma unroll
      for (int k = 0; k < Width / 4; ++k) {
#pragma unroll
        for (int half = 0; half < kHalves; ++half) {
          y[k][half] = factor(left, row + 8 * half + lane_row(), 4 * k + lane_in_row());
        }
      }
      const W *own = weights + lane_row() * kLd + lane_in_row();
#pragma unroll
      for (int k = 0; k < Width / 4; ++k) {
#pragma unroll
        for (int j = 0; j < Cols / 8; ++j) add(c[j], y[k], own[8 * j * kLd + 4 * k]);
      }
#pragma unroll
      for (int j = 0; j < Cols / 8; ++j) {
#pragma unroll
        for (int held = 0; held < Sums::kHeld; ++held) {
          const int down = row + Sums::row(held), across = 8 * j + Sums::col(held);
          if ((down < end) & (across < cols)) {
            target(down, col + across) = converted<T>(c[j].get(held));
          }
        }
      }
    }
  }
};

// Leaves minus the sum of all warps' parts in each block's first part.
template <typename W, int Width, int Cols, int Ld>
__device__ void add_up(W *parts, int reflectors, const Cluster &cluster) {
  __syncthreads();
  for (int index = threadIdx.x; index < Width * Cols; index += blockDim.x) {
    W *place = parts + index / Width * Ld + index % Width, sum = *place;
    for (int warp = 1; warp < blockDim.x / 32; ++warp) sum = plus(sum, place[warp * Cols * Ld]);
    *place = index % Width < reflectors ? opposite(sum) : W{};
  }
  cluster.sync();
  if (cluster.ranks == 1) return;
  const int share = Width * Cols / cluster.ranks;
  for (int own = threadIdx.x; own < share; own += blockDim.x) {
    const int index = cluster.rank() * share + own;
    W *place = parts + index / Width * Ld + index % Width, sum = {};
#pragma unroll 8
    for (int rank = 0; rank < cluster.ranks; ++rank) sum = plus(sum, *cluster.in(rank, place));
    for (int rank = 0; rank < cluster.ranks; ++rank) *cluster.in(rank, place) = sum;
  }
  cluster.sync();
}

template <typename T, int Width, int Cols>
__global__ void __launch_bounds__(256, 2) update(const Update<T> u) {
  using Work = Tile<T, Width, Cols>;
  extern __shared__ __align__(16) char shared[];
  Wide<T> *parts = (Wide<T> *)shared;
  const Cluster cluster{u.ranks};
  const int firsts = (u.first.count + Cols - 1) / Cols;
  const int tiles = firsts + (u.second.count + Cols - 1) / Cols;
  const int member = cluster.index() / tiles, tile = cluster.index() % tiles;
  const Columns<T> columns = tile < firsts ? u.first : u.second;
  const int col = Cols * (tile < firsts ? tile : tile - firsts);
  const int warp = threadIdx.x / 32, warps = blockDim.x / 32;
  const int share = (u.rows - 1) / (16 * warps * u.ranks) * 16 + 16;
  const int begin = (cluster.rank() * warps + warp) * share;
  const Work work{columns.source.member(member), columns.target.member(member), begin,
                  min(u.rows, begin + share),    col, min(Cols, columns.count - col), u.reflectors};

  await_previous_kernel();
  let_next_kernel_start();
  work.project(u.right.member(member), parts + warp * Work::kSize);
  add_up<Wide<T>, Width, Cols, Work::kLd>(parts, u.reflectors, cluster);
  work.apply(u.left.member(member), parts);
}
