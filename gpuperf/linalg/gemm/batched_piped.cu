// Batched GEMM for larger matrices: one block an SM goes through many Rows x Cols tiles. Four of
// its warps only fetch, into a ring of slices that runs on from one tile into the next, and the
// others only multiply.
//
// The FP64 tensor cores limit it, and for real matrices up to about size 128 memory does.
#include "../barrier.cuh"
#include "slices.cuh"

constexpr int kFetchers = 128;  // threads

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

  // If the last round would leave enough SMs idle, each of its tiles is shared out by columns.
  const int full_rounds = batch.tiles / gridDim.x * gridDim.x, rest = batch.tiles - full_rounds;
  const bool shares = rest * WarpsAcross <= gridDim.x;
  const int jobs = full_rounds + rest * (shares ? WarpsAcross : 1);
  for (int job = blockIdx.x; job < jobs; job += gridDim.x) {
    const int share = shares ? job - full_rounds : -1;
    const Tile tile(batch, share < 0 ? job : full_rounds + share / WarpsAcross, Rows, Cols);
    if (threadIdx.x < kFetchers) {
      const Factors slices(batch, tile);
#pragma unroll 1
      for (int depth = 0; depth < batch.k; depth += Depth, ring.advance()) {
        ring.emptied(ring.stage).wait(ring.parity ^ 1);
        slices.template fetch<kFetchers>(ring.stage, depth);
        // The shuffle tells the compiler that the warp has one address, or it loops over lanes.
        ring.filled(__shfl_sync(~0u, ring.stage, 0)).arrive_after_copies();
      }
    } else {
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
    }
  }
  commit_copies();
  await_copies<0>();
}
