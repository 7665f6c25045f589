// A thread's Rows x Cols sums in the FP32 kernel, as squares of 4 x 4. A warp's lanes form an
// 8 x 4 grid, so its shared loads are broadcasts and its stores fill whole 128-byte lines.
#pragma once
#include "operands.cuh"

template <int TileRows, int Rows, int Cols>
struct Patch {
  static constexpr int kRowGap = 32, kColGap = 16, kWarpsDown = TileRows / (8 * Rows);
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int row = warp % kWarpsDown * 8 * Rows + lane / 4 * 4;
  const int col = warp / kWarpsDown * 4 * Cols + lane % 4 * 4;
  float sums[Rows * Cols] = {};

  // A multiply-add takes two cycles if it reads two registers of one parity, which is one bank.
  // So the inner loop keeps an operand in the reuse cache, and turns back on itself to keep one
  // at its ends too. The ^ 1 gives each sum the other parity than the inner operand's: both
  // are held to their places in fours, the sums by the 128-bit stores of Schedule::gather.
  static constexpr bool kRowsOuter = Rows > Cols;
  static constexpr int kInner = kRowsOuter ? Cols : Rows;
  __device__ static constexpr int at(int i, int j) {
    return (kRowsOuter ? i * Cols + j : j * Rows + i) ^ 1;
  }

  struct Fragment {
    alignas(16) float a[Rows], b[Cols];

    __device__ void read(const float *a_at, const float *b_at) {
#pragma unroll
      for (int i = 0; i < Rows; i += 4) *(float4 *)&a[i] = *(const float4 *)&a_at[i / 4 * kRowGap];
#pragma unroll
      for (int j = 0; j < Cols; j += 4) *(float4 *)&b[j] = *(const float4 *)&b_at[j / 4 * kColGap];
    }
  };

  __device__ void add(const Fragment &f) {
#pragma unroll
    for (int step = 0; step < Rows * Cols; ++step) {
      const int outer = step / kInner;
      const int inner = outer % 2 ? kInner - 1 - step % kInner : step % kInner;
      const int i = kRowsOuter ? outer : inner, j = kRowsOuter ? inner : outer;
      sums[at(i, j)] += f.a[i] * f.b[j];
    }
  }

  // The tile was computed from `origin`, and owns C from `corner` on.
  __device__ void write(const Result &c, int2 origin, int2 corner) const {
    const int top = origin.x + row, left = origin.y + col;
    c.write([&](const auto &writer) {
#pragma unroll
      for (int j = 0; j < Cols; ++j) {
        const int y = left + j / 4 * kColGap + j % 4;
#pragma unroll
        for (int i = 0; i < Rows; i += 4) {
          const float four[] = {sums[at(i, j)], sums[at(i + 1, j)], sums[at(i + 2, j)],
                                sums[at(i + 3, j)]};
          writer.store(top + i / 4 * kRowGap, y, four, corner);
        }
      }
    });
  }
};
