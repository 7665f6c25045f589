// Partial sums of X^H * X for each panel of up to 128 columns, in one pass over a tall matrix.
//
// With Solves, X = A * R^-1 is formed on the way and stored, which saves a pass. Otherwise X = A.
// A tile has Slots times 16 bytes of each column, and groups of warps share out its rows.
// Memory limits it up to 64 complex columns, and the tensor cores from there on.
#include "../shared_tile.cuh"
#include "gram_layout.cuh"
#include "strip_solver.cuh"

// One warp's blocks. A slot holds one complex number or two real ones. The real part of
// conj(x) * y is the sum of both real products, so one instruction serves either type.
template <typename T, int Blocks>
struct GramSums {
  static constexpr int kShifts = Blocks / 2 + 1;

  int i;
  Block<complex> sums[kShifts] = {};
  bool flushed = false;

  // With an even width, the blocks half way round would be summed twice.
  __device__ bool needs(int shift) const { return 2 * shift != Blocks || i >= shift; }

  // The tile's first eight slots.
  template <typename Tile>
  __device__ void add(const Tile &tile) {
#pragma unroll
    for (int slot = 0; slot < 8; slot += 4) {
      const auto of_block = [&](int j) {
        return tile.from(0, 8 * j)(lane_in_row(), lane_row(), slot);
      };
      const complex own = conjugate(of_block(i));
#pragma unroll
      for (int shift = 0; shift < kShifts; ++shift) {
        const complex other = of_block(shift && i < shift ? i - shift + Blocks : i - shift);
        if (needs(shift)) sums[shift].add_product(own, other);
      }
    }
  }

  // Only this thread adds to its words, so the order of the additions is fixed.
  __device__ void flush(const Partials<T> &partials, int panel, int part) {
    double *first = partials.block(panel, i, 0, part) + threadIdx.x % 32;
#pragma unroll
    for (int shift = 0; shift < kShifts; ++shift) {
#pragma unroll
      for (int word = 0; word < partials.kWords / 32 && needs(shift); ++word) {
        double *out = first + shift * partials.kWords + 32 * word;
        if (flushed) {
          atomicAdd(out, sums[shift].word[word]);
        } else {
          *out = sums[shift].word[word];
        }
      }
      sums[shift] = {};
    }
    flushed = true;
  }
};

// Solves the strip at the top of `tile`, in place and into row `row` of x.
template <typename T, int Blocks, typename Tile>
__device__ void solve_in_tile(const StripSolver<T, Blocks> &solver, const Tile &tile,
                              const Matrix<T> &x, int row) {
  const auto element = [&](int j, int held) -> T & {
    return tile(Block<T>::row(held), Block<T>::col(held), 0, 8 * j);
  };
  Block<T> strip[Blocks];
#pragma unroll
  for (int j = 0; j < Blocks; ++j) {
#pragma unroll
    for (int held = 0; held < Block<T>::kHeld; ++held) strip[j].set(held, element(j, held));
  }
  solver.solve(strip, true, [&](int j, const Block<T> &block) {
#pragma unroll
    for (int held = 0; held < block.kHeld; ++held) element(j, held) = block.get(held);
    x.store(row, 8 * j, block);
  });
}

template <typename T, int Blocks, int Groups, int Slots, int Stages, int Resident, bool Solves>
__global__ void __launch_bounds__(32 * Blocks * Groups, Resident)
    gram(const Matrix<T> a, const Matrix<T> x, const Triangle<T> r, const Partials<T> partials) {
  constexpr int kWarps = Blocks * Groups, kCols = 8 * Blocks;
  constexpr int kRows = Slots * 16 / sizeof(T), kShare = Slots / Groups;
  // Equal terms round alike, so the error of a long sum can grow with its whole length. This
  // keeps it in proportion to the number of columns.
  constexpr int kTilesPerFlush = (32 * Blocks + kShare - 1) / kShare;
  static_assert(Solves ? Slots == 8 * kWarps : kShare % 16 == 0);
  extern __shared__ __align__(128) complex shared[];
  const auto slots = [&](int stage) {
    return SharedTile<complex, Slots, kCols>{shared + stage * kCols * Slots};
  };
  const auto tile = [&](int stage) { return SharedTile<T, kRows, kCols>{(T *)slots(stage).data}; };

  const int workers = partials.count / Groups, panel = blockIdx.x / workers;
  const int worker = blockIdx.x % workers, warp = threadIdx.x / 32, group = warp / Blocks;
  const int stride = workers * kRows, col = panel * kCols;
  const auto fetch = [&](int stage, int row) {
    if (row < a.rows) {
      tile(stage).template fetch<32 * kWarps>(a.at(row, col), a.ld, a.rows - row, a.cols - col);
    }
    commit_copies();
  };

  const StripSolver<T, Blocks> solver{tile(Stages).data};
  if constexpr (Solves) solver.fetch(r, kWarps);
#pragma unroll 1
  for (int stage = 0; stage < Stages - 1; ++stage) fetch(stage, worker * kRows + stage * stride);

  GramSums<T, Blocks> sums{warp % Blocks};
  int now = 0, spent = Stages - 1, done = 0;
  for (int row = worker * kRows; row < a.rows; row += stride) {
    await_copies<Stages - 2>();
    __syncthreads();
    const int ahead = row + (Stages - 1) * stride;
    if constexpr (Solves) {
      fetch(spent, ahead);
      const int own = warp * Block<T>::kRows;
      solve_in_tile(solver, tile(now).from(own, 0), x, row + own);
      __syncthreads();
    }
#pragma unroll(Blocks <= 8 ? kShare : 1)
    for (int slot = 0; slot < kShare; slot += 8) {
      sums.add(slots(now).from(group * kShare + slot, 0));
      // Starting the copies takes a while, so the warps of a scheduler take turns at it.
      if (!Solves && slot == warp / 4 % 2 * 8) fetch(spent, ahead);
    }
    if (++done % kTilesPerFlush == 0 || row + stride >= a.rows) {
      sums.flush(partials, panel, worker * Groups + group);
    }
    spent = now, now = now + 1 == Stages ? 0 : now + 1;
  }
}
