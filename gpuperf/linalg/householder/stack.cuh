// What the kernels are told of the arrays. householder/launches.py mirrors these.
#pragma once

// A corner in each member of a batch. Distances are in elements.
template <typename T>
struct Stack {
  T *data;
  long long step, ld, stride;  // to the next row, column and member

  __device__ Stack member(long long index) const {
    return {data + index * stride, step, ld, stride};
  }

  // Only an input can have another step than one.
  __device__ T read(int row, int col) const { return *place(row, col); }
  __device__ const T *place(int row, int col) const { return data + col * ld + row * step; }
  __device__ T &operator()(int row, int col) const { return data[col * ld + row]; }
};

// Columns to factor, from the diagonal down. Their reflectors multiply to I - V * Y^H.
template <typename T>
struct Panel {
  Stack<T> source, packed;  // which may be the same
  Stack<T> tau, v, y;       // each null unless it is wanted; tau is a row
  int rows, cols, members;
  int above;  // rows over the corners of V and Y that become zero
  int ranks;  // blocks that share a member

  __device__ void clear_above(int member, int thread, int threads) const {
    for (int index = thread; index < above * cols; index += threads) {
      const int row = index % above - above, col = index / above;
      v.member(member)(row, col) = y.member(member)(row, col) = T{};
    }
  }
};
