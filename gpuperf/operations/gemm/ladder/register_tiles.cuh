// Steps 7 to 11: 256 threads keep a Size x Size tile of C in registers and walk along k in
// slices of Depth. A slice goes from global memory through registers (Fetcher) to shared
// memory (Slice), and from there one k at a time (Fragment) into outer products (Sums).
#pragma once
#include "gemm.cuh"

constexpr int kThreads = 256;

template <int Size, int Depth>
struct alignas(16) Slice {
  float a[Depth][Size];
  // B is transposed on the way in. The padding puts k and k + 4 in different banks.
  float b[Depth][Size + 4];
};

// Whole means that the tile and every slice lie inside aligned matrices: no load is guarded.
template <int Size, int Depth, bool Whole>
struct Fetcher {
  static constexpr int kLoads = Size * Depth / (4 * kThreads);
  // One load's offsets from the previous one, in k. Two lanes share each 32-byte sector of B.
  static constexpr int kStep = Depth / kLoads;

  const Gemm &g;
  const Corner corner;
  const int a_row = threadIdx.x % (Size / 4) * 4, a_k = threadIdx.x / (Size / 4);
  const int b_col = threadIdx.x / 2 % Size;
  const int b_k = threadIdx.x % 2 * 4 + threadIdx.x / (2 * Size) * 8;
  const float *a_next = g.a.at(corner.row + a_row, a_k);
  const float *b_next = g.b.at(b_k, corner.col + b_col);
  int depth = 0;
  float4 a[kLoads], b[kLoads];

  __device__ Fetcher(const Gemm &g, Corner corner) : g(g), corner(corner) {}

  __device__ void fetch_next() {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (Whole) {
        a[i] = __ldg((const float4 *)(a_next + (size_t)i * kStep * g.a.ld));
        b[i] = __ldg((const float4 *)(b_next + i * kStep));
      } else {
        a[i] = load4(g.a, corner.row + a_row, depth + a_k + i * kStep);
        b[i] = load4(g.b, depth + b_k + i * kStep, corner.col + b_col);
      }
    }
    a_next += (size_t)Depth * g.a.ld;
    b_next += Depth;
    depth += Depth;
  }

  __device__ void write(Slice<Size, Depth> &slice) const {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      *(float4 *)&slice.a[a_k + i * kStep][a_row] = a[i];
      slice.b[b_k + i * kStep + 0][b_col] = b[i].x;
      slice.b[b_k + i * kStep + 1][b_col] = b[i].y;
      slice.b[b_k + i * kStep + 2][b_col] = b[i].z;
      slice.b[b_k + i * kStep + 3][b_col] = b[i].w;
    }
  }
};

// A layout places a thread's kGroups x kGroups squares of 4 x 4 elements in the block's tile.
// Here threads form a 16 x 16 grid and each has one contiguous patch.
template <int Groups>
struct PatchLayout {
  static constexpr int kGroups = Groups, kRowGap = 4, kColGap = 4;
  const int row = threadIdx.x % 16 * 4 * Groups, col = threadIdx.x / 16 * 4 * Groups;
};

// Each warp has 64 x 32 of a 128 x 128 tile, and its lanes form an 8 x 4 grid. Lanes i and
// i ^ 1 read the same values of A, and i and i ^ 2 the same of B, which halves the cost of
// a 128-bit shared load.
struct WarpLayout {
  static constexpr int kGroups = 2, kRowGap = 32, kColGap = 16;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int row = warp % 2 * 64 + lane / 2 % 8 * 4;
  const int col = warp / 2 * 32 + (lane % 2 + lane / 16 * 2) * 4;
};

template <typename Layout>
struct Fragment {
  alignas(16) float a[4 * Layout::kGroups], b[4 * Layout::kGroups];

  template <typename S>
  __device__ void read(const S &slice, int i, const Layout &at) {
#pragma unroll
    for (int group = 0; group < Layout::kGroups; ++group) {
      *(float4 *)&a[4 * group] = *(const float4 *)&slice.a[i][at.row + group * Layout::kRowGap];
      *(float4 *)&b[4 * group] = *(const float4 *)&slice.b[i][at.col + group * Layout::kColGap];
    }
  }
};

template <typename Layout>
struct Sums {
  static constexpr int kSide = 4 * Layout::kGroups;
  const Layout at{};
  float value[kSide][kSide] = {};  // [column][row]

  __device__ void add(const Fragment<Layout> &f) {
#pragma unroll
    for (int col = 0; col < kSide; ++col) {
#pragma unroll
      for (int row = 0; row < kSide; ++row) value[col][row] += f.a[row] * f.b[col];
    }
  }

  template <int Size, int Depth>
  __device__ void add(const Slice<Size, Depth> &slice) {
#pragma unroll
    for (int i = 0; i < Depth; ++i) {
      Fragment<Layout> fragment;
      fragment.read(slice, i, at);
      add(fragment);
    }
  }

  __device__ void write(const Gemm &g, Corner corner) const {
#pragma unroll
    for (int col = 0; col < kSide; ++col) {
#pragma unroll
      for (int group = 0; group < Layout::kGroups; ++group) {
        store4(g, corner.row + at.row + group * Layout::kRowGap,
               corner.col + at.col + col / 4 * Layout::kColGap + col % 4, &value[col][4 * group]);
      }
    }
  }
};

// The main loop of steps 7 to 9: load a slice, wait, use it, wait.
struct LoadThenMultiply {
  static constexpr int kBuffers = 1;

  template <typename F, typename S, typename Layout>
  __device__ static void run(F fetcher, S *slice, Sums<Layout> &sums, int slices) {
    for (; slices > 0; --slices) {
      fetcher.fetch_next();
      fetcher.write(*slice);
      __syncthreads();
      sums.add(*slice);
      __syncthreads();
    }
  }
};

template <int Size, int Depth, typename Layout, typename Loop>
__device__ inline void multiply_register_tiles(const Gemm &g) {
  __shared__ Slice<Size, Depth> buffers[Loop::kBuffers];
  const Corner corner = tile_corner<Size, Size>(g.p.m);
  const int slices = (g.p.k - 1) / Depth + 1;
  const bool whole = g.a.aligned() && g.b.aligned() && g.p.k % Depth == 0 &&
                     g.c.holds(corner.row + Size - 1, corner.col + Size - 1);
  Sums<Layout> sums;
  if (whole) {
    Loop::run(Fetcher<Size, Depth, true>(g, corner), buffers, sums, slices);
  } else {
    Loop::run(Fetcher<Size, Depth, false>(g, corner), buffers, sums, slices);
  }
  sums.write(g, corner);
}
