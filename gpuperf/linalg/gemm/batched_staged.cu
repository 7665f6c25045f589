// Batched GEMM through shared memory: a block computes one Rows x Cols tile of one C, while
// cp.async keeps several slices of its factors, each Depth of k, on their way.
//
// Memory limits it up to about size 128, and the FP64 tensor cores from there on. In fp16x3 the
// issue slots do, most of which go to splitting.
#include "slices.cuh"
#include "split_patch.cuh"

template <typename Form, int Rows, int Cols, int Depth, int WarpsDown, int WarpsAcross, int Stages,
          int Resident>
__global__ void __launch_bounds__(32 * WarpsDown * WarpsAcross, Resident)
    batched_staged(const Batch<typename Form::Stored> batch) {
  if (!batch.template is_needed<Form::kRole>()) return;
  const Tile tile(batch, blockIdx.x, Rows, Cols);
  const Slices<Form, Rows, Cols, Depth> slices(batch, tile);
  auto *c = batch.c[tile.member];
  const auto fetch = [&](int stage, int depth) {
    if (depth < slices.k) slices.template fetch<32 * WarpsDown * WarpsAcross>(stage, depth);
    commit_copies();
  };

  constexpr int kRows = Rows / WarpsDown, kCols = Cols / WarpsAcross;
  const int warp = threadIdx.x / 32, row = warp % WarpsDown * kRows, col = warp / WarpsDown * kCols;
  Patch<Form, kRows, kCols> patch;
#pragma unroll 1
  for (int stage = 0; stage < Stages - 1; ++stage) fetch(stage, stage * Depth);
#pragma unroll 1
  for (int depth = 0, now = 0, spent = Stages - 1; depth < slices.k; depth += Depth) {
    await_copies<Stages - 2>();
    __syncthreads();
    slices.multiply(patch, now, row, col, [&] { fetch(spent, depth + (Stages - 1) * Depth); });
    spent = now, now = now + 1 == Stages ? 0 : now + 1;
  }
  patch.store(batch, c, tile.row + row, tile.col + col);
}
