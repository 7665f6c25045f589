// A crew's rows of a panel in shared memory, and a thread's share of them in its registers.
#pragma once

#include "../async_copy.cuh"
#include "numbers.cuh"
#include "stack.cuh"

// Consecutive rows of one column.
template <typename T, int Rows>
struct alignas(16) Run {
  T at[Rows];

  // Adds multiple * x, and moves each row up by one place, the first to the end. That costs
  // nothing, and keeps the pivot row in a register that is known when compiling.
  __device__ void add_and_turn(const Run &x, T multiple) {
    const T first = fused(x.at[0], multiple, at[0]);
#pragma unroll
    for (int i = 1; i < Rows; ++i) at[i - 1] = fused(x.at[i], multiple, at[i]);
    at[Rows - 1] = first;
  }
};

template <typename T, int Width, int Rows, int RowLanes>
struct Strip {
  static constexpr int kLanes = Width / 2 * RowLanes, kRows = RowLanes * Rows;

  struct {
    Run<T, Rows> run;
    char padding[16];
  } cells[2][kLanes];

  __device__ Run<T, Rows> &run(int row_lane, int col) {
    return cells[col % 2u][row_lane * (Width / 2) + col / 2u].run;
  }

  __device__ T &at(int row, int col, int turns) {
    return run(row / unsigned(Rows), col).at[(row - turns) & (Rows - 1)];
  }

  // Calls visit(row, col) for this lane's elements, with neighbouring lanes down a column.
  template <typename Visit>
  __device__ static void each(int rows, int cols, Visit visit) {
    constexpr int kDown = kLanes < kRows ? kLanes : kRows;
#pragma unroll 4
    for (int col = threadIdx.x % kLanes / kDown; col < cols; col += kLanes / kDown) {
#pragma unroll
      for (int first = 0; first < kRows; first += kDown) {
        if (const int row = first + threadIdx.x % kDown; row < rows) visit(row, col);
      }
    }
  }

  // From row `first` on. What the matrix lacks becomes zero.
  __device__ void fetch(const Stack<T> &source, int first, int rows, int cols) {
    const auto copy = [&](int row, int col) {
      const bool has = (row < rows) & (col < cols);
      copy_or_zero_async<sizeof(T)>(__cvta_generic_to_shared(&at(row, col, 0)),
                                    has ? source.place(first + row, col) : source.data,
                                    has * sizeof(T));
    };
    if (source.step == 1) {
      each(kRows, Width, copy);
    } else {
#pragma unroll 4
      for (unsigned index = threadIdx.x % kLanes; index < kRows * Width; index += kLanes) {
        copy(index / Width, index % Width);
      }
    }
    commit_copies();
    await_copies<0>();
    __syncwarp();
  }
};
