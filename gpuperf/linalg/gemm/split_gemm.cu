// fp16x3: the product of two split factors on Hopper's tensor cores, as
// high * high + (high * low + low * high) / 2^11. low * low, at most 2^-22 of it, is left out.
// A block has a 128 x 128 tile: one thread feeds a ring of panels by TMA, and two warpgroups
// multiply. Two blocks, one tile above the other, form a cluster and share their reads of B.
// Limited by power: the tensor cores hardly rest, and the card lowers its clock.
#include "operands.cuh"
#include "registers.cuh"
#include "ring.cuh"
#include "schedule.cuh"
#include "split_format.cuh"

constexpr int kCluster = 2, kThreads = 384, kMultiplyingWarps = 8, kStages = 7;
constexpr int kPanelBytes = sizeof(Panel);
// The most chunks that are added up in a row. More would round worse than a split-K SGEMM.
constexpr int kRunChunks = 64;

using Cursor = RingCursor<kCluster, kStages, kPanelBytes, kPanelBytes>;

__device__ inline int2 own_tile(const Schedule &schedule, const Piece &piece) {
  const int2 place = schedule.place(piece.tile);
  return {place.x * kCluster + int(blockIdx.x % kCluster), place.y};
}

__device__ inline void load_panels(const SplitFactor &a, const SplitFactor &b, const Result &c,
                                   const Schedule &schedule, Cursor cursor) {
  const int worker = blockIdx.x / kCluster;
  for (Piece piece = schedule.before_first(worker); schedule.advance(worker, piece);) {
    const int2 tile = own_tile(schedule, piece);
    // A block below the last tile repeats it, and stores nothing.
    const size_t row = min(tile.x, (c.rows - 1) / kTile), col = tile.y;
    const Panel *from_a = a.panels + 2 * (row * schedule.slices + piece.first);
    const Panel *from_b = b.panels + 2 * (col * schedule.slices + piece.first);
    for (int panel = 0; panel < 2 * piece.count; ++panel, cursor.step()) {
      cursor.fill(from_a + panel, from_b + panel);
    }
  }
}

// Starts a stage's products for the warpgroup's 64 columns, in two groups. B is wgmma's left
// operand, which gives each thread neighbouring rows of C.
__device__ inline void multiply_stage(const Cursor &at, int warpgroup, Accumulator &highs,
                                      Accumulator &crosses) {
  // Descriptors count in 16 bytes, which is one seat. The shuffle tells the compiler that they
  // can be worked out in uniform registers.
  const unsigned a = __shfl_sync(~0u, descriptor_offset(at.a()), 0);
  const unsigned b = a + kPanelBytes / 16 + warpgroup * 64;
  const auto high = [](unsigned panel, int step) {
    return describe(panel + step * 2 * kTile, kTile);
  };
  const auto low = [&](unsigned panel, int step) { return high(panel + kPanelBytes / 32, step); };

  at.filled().wait(at.parity);
  begin_multiplies();
  highs.multiply(high(b, 0), high(a, 0), false);
  highs.multiply(high(b, 1), high(a, 1), true);
  commit_multiplies();
#pragma unroll
  for (int step = 0; step < 2; ++step) {
    crosses.multiply(high(b, step), low(a, step), true);
    crosses.multiply(low(b, step), high(a, step), true);
  }
  commit_multiplies();
}

// Tensor cores round toward zero, so a sum inside them drifts: each term loses up to 2^-25 of the
// sum. The highs therefore start afresh in each panel, and are added up outside while the crosses
// are under way. Those count for 2^-11 as much, and may drift.
__device__ inline void multiply_run(int chunks, int warpgroup, Cursor &cursor, float (&sums)[64]) {
  Accumulator highs, crosses = {};
#pragma unroll
  for (float &sum : sums) sum = 0.0f;
  crosses.pin();
  Cursor before = cursor;
#pragma unroll 1
  for (int panel = 0; panel < 2 * chunks; ++panel) {
    highs.pin();
    multiply_stage(cursor, warpgroup, highs, crosses);
    await_multiplies<1>();  // for these highs, and so for all of the stage before
    if (panel) before.release();
    before = cursor.step();
    highs.pin();
#pragma unroll
    for (int i = 0; i < 64; ++i) sums[i] += highs.value[i];
  }
  await_multiplies<0>();
  before.release();
  crosses.pin();
#pragma unroll
  for (int i = 0; i < 64; ++i) sums[i] += crosses.value[i] * (1 / kLowScale);
}

__device__ inline void write_tile(const SplitFactor &a, const SplitFactor &b, const Result &c,
                                  int2 tile, int warp, const float (&sums)[64]) {
  const int lane = threadIdx.x % 32;
  const int top = tile.x * kTile + lane % 4 * 4;
  const int left = tile.y * kTile + warp * 16 + line_at(lane / 4);
  if (top >= c.rows) return;
  float values[2][8][4];
#pragma unroll
  for (int run = 0; run < 8; ++run) {
    alignas(16) float row_roots[4];
    *(float4 *)row_roots = *(const float4 *)(a.roots + top + 16 * run);
#pragma unroll
    for (int h = 0; h < 2; ++h) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        // In two equal steps, so that nothing overflows or underflows unless the result does.
        const float root = row_roots[i] * b.roots[left + line_at(8 * h)];
        values[h][run][i] = sums[8 * run + i / 2 * 4 + 2 * h + i % 2] * root * root;
      }
    }
  }
  c.write([&](const auto &writer) {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
#pragma unroll
      for (int run = 0; run < 8; ++run) {
        writer.store(top + 16 * run, left + line_at(8 * h), values[h][run]);
      }
    }
  });
}

__device__ inline void multiply_tiles(const SplitFactor &a, const SplitFactor &b, const Result &c,
                                      const Schedule &schedule, float4 *earlier_runs, int warp,
                                      Cursor cursor) {
  const int worker = blockIdx.x / kCluster;
  const int warp_of_worker = blockIdx.x % kCluster * kMultiplyingWarps + warp;
  const Parked<64> earlier(earlier_runs, blockIdx.x * kMultiplyingWarps + warp);
  for (Piece piece = schedule.before_first(worker); schedule.advance(worker, piece);) {
    float sums[64];
    for (int left = piece.count;; left -= kRunChunks) {
      multiply_run(min(left, kRunChunks), warp / 4, cursor, sums);
      if (left < piece.count) earlier.add_to(sums);
      if (left <= kRunChunks) break;
      earlier.put(sums);
    }
    if (schedule.gather<kCluster * kMultiplyingWarps>(worker, warp_of_worker, piece, sums)) {
      write_tile(a, b, c, own_tile(schedule, piece), warp, sums);
    }
  }
}

// The last block to have read the census leaves the verdict in it, and zeroes the counts.
__device__ inline void close_census(Census *census, bool held) {
  if (atomicInc(&census->readers, gridDim.x - 1) == gridDim.x - 1) *census = {{}, {}, 0, held};
}

// Leaves C alone unless the split holds. `earlier_runs` has room for a tile of each block.
extern "C" __global__ void __launch_bounds__(kThreads, 1)
    split_gemm(const __grid_constant__ SplitFactor a, const __grid_constant__ SplitFactor b,
               const __grid_constant__ Result c, const __grid_constant__ Schedule schedule,
               float4 *earlier_runs, Census *census, int k) {
  extern __shared__ __align__(128) char ring[];
  const Cursor cursor{unsigned(__cvta_generic_to_shared(ring))};
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  cursor.open(kMultiplyingWarps);
  await_previous_kernel();
  let_next_kernel_start();
  const bool held = __syncthreads_and(split_holds(__ldcg((const uint4 *)census), k));

  if (warp < kMultiplyingWarps) {
    take_registers<232>();
    if (held) multiply_tiles(a, b, c, schedule, earlier_runs, warp, cursor);
  } else {
    give_up_registers<40>();
    if (threadIdx.x == kThreads - 1) close_census(census, held);
    if (held && threadIdx.x == kMultiplyingWarps * 32) load_panels(a, b, c, schedule, cursor);
    __syncwarp();
  }
  cursor.close();
}
