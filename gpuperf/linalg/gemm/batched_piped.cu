// Batched GEMM for larger matrices: one block an SM goes through many Rows x Cols tiles. Four of
// its warps only fetch, into a ring of slices that runs on from one tile into the next, and the
// others only multiply.
//
// The FP64 tensor cores limit it, and for real matrices up to about size 128 memory does.
#include "../barrier.cuh"
#include "bands.cuh"
#include "registers.cuh"
#include "slices.cuh"

constexpr int kFetchers = 128;  // threads
constexpr unsigned kBand = 8;    // in tiles

template <int Stages>
struct Ring {
  uint64_t (&barriers)[2][Stages];
  int stage = 0, parity = 0;

  __device__ Barrier filled(int index) const { return at(barriers[0][index]); }
  __device__ Barrier emptied(int index) const { return at(barriers[1][index]); }
  __device__ static Barrier at(uint64_t &word) {
    return {unsigned(__cvta_generic_to_shared(&word))};
  }

  __device__ void advance() {
    if (++stage == Stages) stage = 0, parity ^= 1;
  }
};

// Calls with(tile, share) for each of this block's tiles. If the last round would leave enough SMs
// idle, each of its tiles is shared out by columns; until then, `share` is negative.
template <int Rows, int Cols, int Shares, typename T, typename F>
__device__ inline void for_own_tiles(const Batch<T> &batch, F with) {
  const int full_rounds = batch.tiles / gridDim.x * gridDim.x, rest = batch.tiles - full_rounds;
  const bool shares = rest * Shares <= gridDim.x;
  const int jobs = full_rounds + rest * (shares ? Shares : 1);
  const unsigned down = batch.tiles_down.value, across = batch.tiles_across.value;
  for (int job = blockIdx.x; job < jobs; job += gridDim.x) {
    const int share = shares ? job - full_rounds : -1;
    const unsigned index = share < 0 ? job : full_rounds + share / Shares;
    Tile tile(batch, index, Rows, Cols);
    if (down > kBand) {
      const int2 place = place_in_bands(index - tile.member * down * across, down, across, kBand);
      tile.row = place.x * Rows, tile.col = place.y * Cols;
    }
    with(tile, share);
  }
}

template <typename Form, int Rows, int Cols, int Depth, int WarpsDown, int WarpsAcross, int Stages,
          int Resident>
__global__ void __launch_bounds__(kFetchers + 32 * WarpsDown * WarpsAcross, Resident)
    batched_piped(const Batch<typename Form::Stored> batch) {
  if (!batch.template is_needed<Form::kRole>()) return;
  using Factors = Slices<Form, Rows, Cols, Depth>;
  constexpr int kRows = Rows / WarpsDown, kCols = Cols / WarpsAcross;
  __shared__ uint64_t barriers[2][Stages];
  Ring<Stages> ring{barriers};
  // One instruction for each barrier, since compute-sanitizer counts barriers by those.
  if (threadIdx.x == 0) {
#pragma unroll
    for (int stage = 0; stage < Stages; ++stage) {
      ring.filled(stage).init(kFetchers);
      ring.emptied(stage).init(32 * WarpsDown * WarpsAcross);
    }
  }
  __syncthreads();

  // With 64 sums a thread, the multiplying warps need the registers that the others can spare.
  constexpr bool kTrades = kRows * kCols * (kComplex<typename Form::T> ? 4 : 1) >= 64 * 32;
  static_assert(Resident == 1 && WarpsDown * WarpsAcross == 8);
  if (threadIdx.x < kFetchers) {
    if constexpr (kTrades) give_up_registers<56>();
    for_own_tiles<Rows, Cols, WarpsAcross>(batch, [&](const Tile &tile, int) {
      const Factors slices(batch, tile);
#pragma unroll 1
      for (int depth = 0; depth < batch.k; depth += Depth, ring.advance()) {
        ring.emptied(ring.stage).wait(ring.parity ^ 1);
        slices.template fetch<kFetchers>(ring.stage, depth);
        // The shuffle tells the compiler that the warp has one address, or it loops over lanes.
        ring.filled(__shfl_sync(~0u, ring.stage, 0)).arrive_after_copies();
      }
    });
    commit_copies();
    await_copies<0>();
  } else {
    if constexpr (kTrades) take_registers<224>();
    for_own_tiles<Rows, Cols, WarpsAcross>(batch, [&](const Tile &tile, int share) {
      auto *c = batch.c[tile.member];
      const int warp = (threadIdx.x - kFetchers) / 32;
      const int row = warp % WarpsDown * kRows, col = warp / WarpsDown * kCols;
      const bool busy = (share < 0 || share % WarpsAcross == warp / WarpsDown) &&
                        (Form::kWhole || tile.col + col < batch.n);
      Patch<Form, kRows, kCols> patch;
#pragma unroll 1
      for (int depth = 0; depth < batch.k; depth += Depth, ring.advance()) {
        ring.filled(ring.stage).wait(ring.parity);
        if (busy) Factors::multiply(patch, ring.stage, row, col, [] {});
        ring.emptied(ring.stage).arrive();
      }
      if (busy) patch.store(batch, c, tile.row + row, tile.col + col);
    });
  }
}
