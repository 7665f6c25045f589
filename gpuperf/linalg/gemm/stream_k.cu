// SGEMM in plain FP32, for compute capability 8.0 and up. Blocks stay for the whole product and
// take their work from a stream-K schedule. cp.async keeps a ring of slices ahead of the
// multiply-adds. gpuperf/linalg/gemm/tilings.py has the family of tiles and chooses one.
// Limited by issue slots, of which loads take some and register bank conflicts as many again.
#include "fetcher.cuh"
#include "patch.cuh"
#include "schedule.cuh"

constexpr int kDepth = 16;  // A deeper slice, unrolled, outgrows the instruction cache.

// A slice's copies start in bursts at k = FirstBurst, FirstBurst + BurstGap, and so on. All at
// once, they would hold up the shared loads that queue behind them.
// If Run is not zero, sums start afresh after that many slices and are added up apart, which
// rounds less and takes twice the registers.
// If Layered, each piece of a tile goes to a matrix of its own after C's, for add_layers.cu.
// The kernel does nothing if `done` points to anything but zero.
template <int TileRows, int TileCols, int Rows, int Cols, int Stages, int Resident, int FirstBurst,
          int BurstGap, int Run, bool Layered, Access AccessA, bool NarrowA, Access AccessB,
          bool NarrowB>
__global__ void __launch_bounds__(TileRows / Rows * TileCols / Cols, Resident)
    stream_k(const __grid_constant__ Factor a, const __grid_constant__ Factor b,
             const __grid_constant__ Result c, const __grid_constant__ Schedule schedule,
             const unsigned *done) {
  constexpr int kThreads = TileRows / Rows * TileCols / Cols;
  using FetcherA = Fetcher<TileRows, kDepth, kThreads, AccessA, NarrowA>;
  using FetcherB = Fetcher<TileCols, kDepth, kThreads, AccessB, NarrowB>;
  using Sums = Patch<TileRows, Rows, Cols>;
  constexpr int kOffsetB = FetcherA::kFloats * 4, kStageBytes = kOffsetB + FetcherB::kFloats * 4;
  constexpr int kRuns = FetcherA::kRuns + FetcherB::kRuns;
  constexpr int kBursts = (kDepth - 1 - FirstBurst) / BurstGap + 1;
  extern __shared__ float4 ring[];
  unsigned ring_address = __cvta_generic_to_shared(ring);
  asm volatile("" : "+r"(ring_address));  // Or the main loop would work it out again.

  if (Layered) let_next_kernel_start();
  if (done) {
    await_previous_kernel();
    if (__ldcg(done)) return;
  }
  for (Piece piece = schedule.before_first(blockIdx.x); schedule.advance(blockIdx.x, piece);) {
    const int2 place = schedule.place(piece.tile);
    FetcherA from_a(a, place.x);
    FetcherB from_b(b, place.y);

    // The piece's last slice goes first, since it alone can reach past k.
    const int last = piece.first + piece.count - 1;
    from_a.seek(last), from_b.seek(last);
    from_a.template fetch<true>(ring_address, a.k - last * kDepth);
    from_b.template fetch<true>(ring_address + kOffsetB, a.k - last * kDepth);
    commit_copies();
    from_a.seek(piece.first), from_b.seek(piece.first);
#pragma unroll 1
    for (int stage = 1; stage < Stages - 1; ++stage) {
      if (stage < piece.count) {
        from_a.template fetch<false>(ring_address + stage * kStageBytes);
        from_b.template fetch<false>(ring_address + stage * kStageBytes + kOffsetB);
      }
      commit_copies();
    }

    Sums patch;
    float earlier_runs[Rows * Cols] = {};
    typename Sums::Fragment fragments[2];
    int reading = 0, writing = (Stages - 1) * kStageBytes;
    const auto read = [&](int k) {
      const float *stage = (const float *)((const char *)ring + reading);
      fragments[k % 2].read(stage + k * FetcherA::kPitch + patch.row,
                            stage + FetcherA::kFloats + k * FetcherB::kPitch + patch.col);
    };
    await_copies<Stages - 2>();
    __syncthreads();
    read(0);
#pragma unroll 1
    for (int left = piece.count; left > 0; --left) {
#pragma unroll
      for (int k = 0; k < kDepth; ++k) {
#pragma unroll
        for (int run = 0; run < kRuns; ++run) {
          if (FirstBurst + run * kBursts / kRuns * BurstGap != k) continue;
          const unsigned stage = ring_address + writing;
          if (run < FetcherA::kRuns) {
            from_a.fetch_run(run, stage, left >= Stages);
          } else {
            from_b.fetch_run(run - FetcherA::kRuns, stage + kOffsetB, left >= Stages);
          }
        }
        // The slice's one barrier hides behind its last outer product.
        if (k == kDepth - 1) {
          commit_copies();
          await_copies<Stages - 2>();
          __syncthreads();
          writing = reading;
          reading = reading == (Stages - 1) * kStageBytes ? 0 : reading + kStageBytes;
        }
        read((k + 1) % kDepth);
        patch.add(fragments[k % 2]);
      }
      if constexpr (Run > 0) {
        if (left % Run) continue;
#pragma unroll
        for (int i = 0; i < Rows * Cols; ++i) earlier_runs[i] += patch.sums[i], patch.sums[i] = 0;
      }
    }
    if constexpr (Run > 0) {
#pragma unroll
      for (int i = 0; i < Rows * Cols; ++i) patch.sums[i] += earlier_runs[i];
    }
    __syncthreads();

    const int2 origin = {from_a.origin, from_b.origin};
    const int2 corner = {place.x * TileRows, place.y * TileCols};
    if constexpr (Layered) {
      Result layer = c;
      layer.data += piece.first / schedule.quota * c.ld * c.cols;
      patch.write(layer, origin, corner);
    } else if (schedule.gather<kThreads / 32>(blockIdx.x, patch.warp, piece, patch.sums)) {
      patch.write(c, origin, corner);
    }
  }
}
