// The factors of one Rows x Cols tile, as they pass through shared memory Depth of k at a time.
#pragma once

#include "batched_patch.cuh"
#include "../shared_tile.cuh"

// A by its rows or B by its columns. A slice lies in shared memory as it does in the matrix.
template <typename T, int Lines, int Depth, bool AlongK>
struct Factor {
  using Slice = SharedTile<T, AlongK ? Depth : Lines, AlongK ? Lines : Depth>;

  const T *data;
  long long ld;
  int lines;

  // Its lines from `first` up to `end`.
  __device__ Factor(const Members<T> &members, int member, int first, int end)
      : data(members[member] + first * (AlongK ? members.ld : 1)),
        ld(members.ld),
        lines(end - first) {}

  template <int Threads, bool Whole>
  __device__ void fetch(T *slice, int depth, int k) const {
    const int rows = AlongK ? k - depth : lines, cols = AlongK ? lines : k - depth;
    Slice{slice}.template fetch<Threads, Whole>(data + depth * (AlongK ? 1 : ld), ld, rows, cols);
  }

  __device__ static auto reader(T *slice, int first) {
    const int odd = AlongK ? 0 : unsigned(first) % Slice::kLine;
    const Slice own = AlongK ? Slice{slice}.from(0, first) : Slice{slice}.from(first - odd, 0);
    return [=](int line, int depth) {
      const int g = lane_row(), t = lane_in_row();
      return AlongK ? own(t, g, depth, line) : own(odd + g, t, line, depth);
    };
  }
};

template <typename Form, int Rows, int Cols, int Depth>
struct Slices {
  using T = typename Form::Stored;
  using A = Factor<T, Rows, Depth, Form::kTransA != 'N'>;
  using B = Factor<T, Cols, Depth, Form::kTransB == 'N'>;

  A a;
  B b;
  int k;

  __device__ Slices(const Batch<T> &batch, const Tile &tile)
      : a(batch.a, tile.member, tile.row, batch.m),
        b(batch.b, tile.member, tile.col, batch.n),
        k(batch.template depth_of<Form::kRole>(tile.member)) {}

  // The block's first Threads threads call this.
  template <int Threads>
  __device__ void fetch(int stage, int depth) const {
    a.template fetch<Threads, Form::kWhole>(place(stage), depth, k);
    b.template fetch<Threads, Form::kWhole>(place(stage) + Rows * Depth, depth, k);
  }

  // Adds a stage to the patch at (row, col) of the tile. `meanwhile` runs after the first step.
  template <typename Patch, typename F>
  __device__ static void multiply(Patch &patch, int stage, int row, int col, F meanwhile) {
    const auto left = A::reader(place(stage), row);
    const auto right = B::reader(place(stage) + Rows * Depth, col);
#pragma unroll
    for (int depth = 0; depth < Depth; depth += patch.kDepth) {
      patch.add(patch.read(left, right, depth));
      if (depth == 0) meanwhile();
    }
  }

 private:
  __device__ static T *place(int stage) {
    extern __shared__ __align__(128) complex shared[];
    return (T *)shared + stage * (Rows + Cols) * Depth;
  }
};
