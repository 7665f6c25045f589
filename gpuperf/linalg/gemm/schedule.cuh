// Stream-K: who computes which part of which tile, and how the parts are added up.
// Workers first take whole tiles in rounds. The tiles left over, too few to occupy them all,
// are laid end to end along k, and each worker takes `quota` slices of that row.
#pragma once

#include "bands.cuh"

struct Piece {
  int tile;
  int first, count;  // slices
};

// A warp's sums, Count for each lane, in place `index` of an array in global memory.
template <int Count>
struct Parked {
  float4 *first;

  __device__ Parked(float4 *places, int index)
      : first(places + (size_t)index * (Count / 4 * 32) + threadIdx.x % 32) {}

  __device__ void put(const float (&sums)[Count]) const {
#pragma unroll
    for (int i = 0; i < Count; i += 4) {
      __stcg(first + i * 8, float4{sums[i], sums[i + 1], sums[i + 2], sums[i + 3]});
    }
  }

  __device__ void add_to(float (&sums)[Count]) const {
#pragma unroll
    for (int i = 0; i < Count; i += 4) {
      const float4 part = __ldcg(first + i * 8);
      sums[i] += part.x, sums[i + 1] += part.y, sums[i + 2] += part.z, sums[i + 3] += part.w;
    }
  }
};

// gpuperf/linalg/gemm/schedule.py fills this in.
struct Schedule {
  float4 *partials;
  unsigned *arrivals;  // zero before and after every launch
  int tiles_down, tiles_across, slices;
  int workers, whole_tiles, sharers, quota;
  int pitch;  // from one shared tile to the next; above `slices`, no worker spans two
  int band;   // in rows of tiles

  __device__ Piece before_first(int worker) const { return {worker - workers, 0, 0}; }

  __device__ bool advance(int worker, Piece &piece) const {
    if (piece.tile + workers < whole_tiles) {
      piece = {piece.tile + workers, 0, slices};
      return true;
    }
    if (worker >= sharers) return false;
    const int begin = worker * quota;
    const int shared = piece.tile < whole_tiles ? begin / pitch : piece.tile - whole_tiles + 1;
    const int first = max(begin - shared * pitch, 0);
    piece = {whole_tiles + shared, first, min(begin + quota - shared * pitch, slices) - first};
    return piece.tile < tiles_down * tiles_across && piece.count > 0;
  }

  __device__ int2 place(int tile) const {
    return place_in_bands(tile, tiles_down, tiles_across, band);
  }

  // Called by each of a worker's Warps warps. True for the warp that now has its part of the
  // tile's complete sums: the last to arrive. It adds the pieces in the order of k, so the bits
  // do not depend on who that is, and nobody waits, so blocks need not be resident together.
  template <int Warps, int Count>
  __device__ bool gather(int worker, int warp, const Piece &piece, float (&sums)[Count]) const {
    if (piece.count == slices) return true;
    const int shared = piece.tile - whole_tiles, lane = threadIdx.x % 32;
    const int first = shared * pitch / quota, last = (shared * pitch + slices - 1) / quota;
    const auto parked = [&](int owner) {
      return Parked<Count>(partials, (owner + shared) * Warps + warp);
    };

    parked(worker).put(sums);
    __syncwarp();
    unsigned earlier = 0;
    if (lane == 0) {
      // Wraps to zero at the last arrival.
      asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                   : "=r"(earlier)
                   : "l"(arrivals + shared * Warps + warp), "r"(last - first)
                   : "memory");
    }
    __syncwarp();
    if (__shfl_sync(~0u, earlier, 0) != last - first) return false;

    // The first two pieces commute, so their owners can start from their registers.
    const bool kept = worker <= first + 1;
#pragma unroll
    for (int i = 0; i < Count; ++i) sums[i] = kept ? sums[i] : -0.0f;
#pragma unroll 1
    for (int owner = first; owner <= last; ++owner) {
      if (!kept || owner != worker) parked(owner).add_to(sums);
    }
    return true;
  }
};
