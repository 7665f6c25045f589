// Batched GEMM for small matrices: each warp reads its factors straight into the registers of
// the tensor cores, Depth of k at once, with no shared memory and no barrier.
//
// Latency limits it: the launch, then the pointer, then the elements, all from a cold cache.
#include "batched_patch.cuh"

template <typename Form, int Rows, int Cols, int Depth, int Warps>
__global__ void __launch_bounds__(32 * Warps, 1)
    batched_direct(const Batch<typename Form::Stored> batch) {
  using T = typename Form::Stored;
  const int index = blockIdx.x * Warps + threadIdx.x / 32;
  if (!batch.template is_needed<Form::kRole>() || index >= batch.tiles) return;
  const Tile tile(batch, index, Rows, Cols);
  const auto reader = [&](const Members<T> &members, int first, int lines, bool along_k) {
    return [=, data = members[tile.member], ld = members.ld, k = batch.k](int line, int depth) {
      line += first + lane_row(), depth += lane_in_row();
      const T *place = data + (along_k ? line * ld + depth : depth * ld + line);
      return Form::kWhole || (line < lines) & (depth < k) ? __ldg(place) : T{};
    };
  };
  const auto left = reader(batch.a, tile.row, batch.m, Form::kTransA != 'N');
  const auto right = reader(batch.b, tile.col, batch.n, Form::kTransB == 'N');
  T *c = batch.c[tile.member];

  Patch<Form, Rows, Cols> patch;
#pragma unroll 1
  for (int depth = 0; depth < batch.k; depth += Depth) {
    typename decltype(patch)::Terms terms[Depth / patch.kDepth];
#pragma unroll
    for (int step = 0; step < Depth / patch.kDepth; ++step) {
      terms[step] = patch.read(left, right, depth + step * patch.kDepth);
    }
#pragma unroll
    for (const auto &step : terms) patch.add(step);
  }
  patch.store(batch, c, tile.row, tile.col);
}
