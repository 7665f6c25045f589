// A column-major tile in shared memory, and how threads copy it there from a matrix.
#pragma once

#include "async_copy.cuh"

template <typename T, int Rows, int Cols>
struct SharedTile {
  static constexpr unsigned kLine = 128 / sizeof(T);
  static_assert(Rows % kLine == 0);

  T *data;  // aligned to 128 bytes

  // Each 128 bytes of a column have their 32-byte quarters permuted, so that no fragment's read
  // meets a bank twice. Padding would do that too, but slows cp.async.
  //
  // The element is at (row + down, col + across). With the thread's own offsets in `down` and
  // `across` and constants in the others, most of an address becomes part of the instruction.
  __device__ T &operator()(int down, int across, int row = 0, int col = 0) const {
    const unsigned r = down + row % kLine, c = across + col % 8;
    // A fragment has only 16 bytes of each column of floats, so those swap their halves too.
    const unsigned turn = (c % 2 * 4 ^ (c & 6) ^ (sizeof(T) == 4 ? c / 4 % 2 : 0)) * (kLine / 8);
    T *own = data + int(c * Rows + (r ^ turn));
    return own[col / 8 * 8 * Rows + row / int(kLine) * int(kLine)];
  }

  // From a row that is a multiple of kLine, and a column that is one of 8.
  __device__ SharedTile from(int row, int col) const { return {data + col * Rows + row}; }

  // `rows` and `cols` are what the matrix has from `source` on, at least one of each. The rest
  // becomes zero. The first Threads threads call this. Whole promises that there is no rest.
  template <int Threads, bool Whole = false>
  __device__ void fetch(const T *source, long long ld, int rows, int cols) const {
    const bool aligned = ((size_t)source / sizeof(T) | ld) % (16 / sizeof(T)) == 0;
    if (aligned && (Whole || (rows >= Rows) & (cols >= Cols))) {
      fetch_runs<Threads, 16, true>(source, ld, rows, cols);
    } else if (aligned) {
      fetch_runs<Threads, 16, false>(source, ld, rows, cols);
    } else {
      fetch_runs<Threads, sizeof(T), false>(source, ld, rows, cols);
    }
  }

 private:
  template <int Threads, int Bytes, bool Whole>
  __device__ void fetch_runs(const T *source, long long ld, int rows, int cols) const {
    constexpr int kRun = Bytes / sizeof(T), kRuns = Rows / kRun;
    // Threads along one column. With eight columns or more at once, a thread keeps its turn.
    constexpr int kLanes = Threads % kRuns == 0 && Threads / kRuns % 8 == 0 ? kRuns
                           : Threads % 256 == 0 && kRuns % 32 == 0          ? 32
                           : Threads % 128 == 0 && kRuns % 16 == 0          ? 16
                                                                            : 8;
    constexpr int kColsAtOnce = Threads / kLanes;
    const int first_row = threadIdx.x % kLanes * kRun, first_col = threadIdx.x / kLanes;
    const T *column = source + first_col * ld + first_row;
#pragma unroll(Whole ? Cols : 1)
    for (int col = 0; col < Cols; col += kColsAtOnce, column += kColsAtOnce * ld) {
      if (Cols % kColsAtOnce && first_col + col >= Cols) break;
      asm volatile("" : "+l"(column));  // or every column's offset would be kept in registers
#pragma unroll
      for (int row = 0; row < Rows; row += kLanes * kRun) {
        const unsigned place = __cvta_generic_to_shared(&(*this)(first_row, first_col, row, col));
        const int left = first_col + col < cols ? min(max(rows - first_row - row, 0), kRun) : 0;
        if constexpr (Whole) {
          copy_async<Bytes>(place, column + row, true);
        } else {
          copy_or_zero_async<Bytes>(place, left ? column + row : source, left * sizeof(T));
        }
      }
    }
  }
};
