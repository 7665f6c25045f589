// Least squares with few columns, decided on the device: a tree of Householder QRs.
//
// A block holds a piece of the rows of [A b] in shared memory, in double precision, and leaves its
// triangle to the next level. The one block at the top solves. A wide A goes up as its adjoint, and
// its x comes back down through the same reflectors, which each block works out again.
// Shared memory's bandwidth limits it.
#include "triangle.cuh"

enum Step : int { kReduce, kSolve, kExpand };

struct Level {
  Operand a, b, out;
  // Each piece scales its columns by powers of two, so that no sum leaves the range.
  const int *given_exponents;
  int *exponents;
  double rcond;
  int rows, piece_rows, pieces, n, k;
  Step step;
  int is_wide;
};

constexpr int kMostColumns = 256;
constexpr int kOfZero = -(1 << 14);  // an exponent under any double's

// `rows` rows from `first` on, and then zeros.
template <typename T>
__device__ void load(const Tile<Wide<T>> &tile, int to_col, int cols, const Operand &x,
                     long long member, int first, int rows) {
  for_each(x, tile.rows, cols, [&](int i, int j) {
    tile(i, to_col + j) = i < rows ? read<T>(x, member, first + i, j) : Wide<T>{};
  });
}

// Brings a column's largest element near 1, or makes all of it NaN. Row i is still to be multiplied
// by 2^owed(i). Returns the exponent that the whole column then owes.
template <typename W, typename Owed>
__device__ int normalise(const Tile<W> &tile, int col, int rows, Owed owed) {
  int most = kOfZero;
  bool is_finite = true;
  for (int i = lane(); i < rows; i += 32) {
    const W z = tile(i, col);
    if (!(isfinite(real(z)) && isfinite(imaginary(z)))) {
      is_finite = false;
    } else if (larger_part(z) > 0) {
      most = max(most, ilogb(larger_part(z)) + owed(i));
    }
  }
  for (int step = 16; step; step /= 2) most = max(most, __shfl_xor_sync(~0u, most, step));
  is_finite = __all_sync(~0u, is_finite);
  for (int i = lane(); i < rows; i += 32) {
    tile(i, col) = is_finite ? shifted(tile(i, col), owed(i) - most) : number<W>(nan(""), nan(""));
  }
  return most;
}

// Applies column j's reflector to another, in one warp, and returns R's diagonal element. The
// reflector is Hermitian, and is worked out again from the column, which stays as it is.
template <typename W>
__device__ W reflect(const Tile<W> &tile, int j, int col) {
  const W head = tile(j, j), own = tile(j, col);
  double square = 0;
  W dot = {};
#pragma unroll 4
  for (int i = j + 1 + lane(); i < tile.rows; i += 32) {
    const W x = tile(i, j);
    square += squared(x), dot = fused(conjugated(x), tile(i, col), dot);
  }
  square = warp_sum(square) + squared(head), dot = warp_sum(dot);
  if (square < 1e-240) return head;  // Nothing is left of the column.
  const double norm = sqrt(square), size = squared(head) < 1e-290 ? 0 : sqrt(squared(head));
  const W phase = size > 0 ? scaled(head, 1 / size) : number<W>(1);
  if (col != j) {
    const W first = scaled(phase, size + norm);
    const W weight = scaled(fused(conjugated(first), own, dot), -1 / (norm * (norm + size)));
#pragma unroll 4
    for (int i = j + 1 + lane(); i < tile.rows; i += 32) {
      tile(i, col) = fused(tile(i, j), weight, tile(i, col));
    }
    __syncwarp();
    if (lane() == 0) tile(j, col) = fused(first, weight, own);
  }
  return scaled(phase, -norm);
}

template <typename T>
__global__ void __launch_bounds__(1024) tree(const Level level) {
  using W = Wide<T>;
  extern __shared__ double2 memory[];
  __shared__ W diagonal[kMostSide];
  __shared__ int exponents[kMostColumns];
  const int n = level.n, k = level.k, piece = blockIdx.x % level.pieces;
  const long long member = blockIdx.x / level.pieces;
  const int first = piece * level.piece_rows, rows = min(level.piece_rows, level.rows - first);
  const Tile<W> tile = {reinterpret_cast<W *>(memory), level.piece_rows | 1, max(rows, n)};
  const int factored = level.is_wide ? n : n + k;

  load<T>(tile, 0, n, level.a, member, first, rows);
  if (!level.is_wide) {
    load<T>(tile, n, k, level.b, member, first, rows);
  } else if (level.step != kReduce) {
    load<T>(tile, n, k, level.b, member, piece * n, n);
  }
  __syncthreads();
  for (int col = warp(); col < (level.step == kSolve ? n + k : factored); col += warps()) {
    const int *given = col < factored ? level.given_exponents : nullptr;
    const int most = normalise(tile, col, rows, [&](int i) {
      return given ? given[(member * (level.rows / n) + (first + i) / n) * (n + k) + col] : 0;
    });
    if (lane() == 0) exponents[col] = most;
  }
  __syncthreads();
  for (int j = 0; j < n; ++j) {
    for (int col = j + warp(); col < factored; col += warps()) {
      const W found = reflect(tile, j, col);
      if (col == j && lane() == 0) diagonal[j] = found;
    }
    __syncthreads();
  }

  if (level.step == kExpand) {
    for (int col = warp(); col < k; col += warps()) {
      for (int j = n - 1; j >= 0; --j) reflect(tile, j, n + col), __syncwarp();
      const W spoilt = scaled(tile(0, n + col), 0.0);  // A NaN is for all rows, reflected or not.
      for (int i = lane(); i < rows; i += 32) {
        write<T>(level.out, member, first + i, col, plus(tile(i, n + col), spoilt));
      }
    }
    return;
  }
  // A's columns get one scale to be solved, since the rank is that of A as it was given.
  int most = kOfZero;
  for (int j = 0; j < n; ++j) most = max(most, exponents[j]);
  for (int col = warp(); col < factored; col += warps()) {
    for (int i = lane(); i < n; i += 32) {
      const W value = i < col ? tile(i, col) : i == col ? diagonal[i] : W{};
      if (level.step == kReduce) {
        write<T>(level.out, member, piece * n + i, col, value);
      } else if (col < n) {
        tile(i, col) = shifted(value, exponents[col] - most);
      }
    }
    if (level.step == kReduce && lane() == 0) {
      level.exponents[(long long)blockIdx.x * (n + k) + col] = exponents[col];
    }
  }
  if (level.step == kReduce) return;
  __syncthreads();
  if (level.is_wide) turn(tile, n, k);
  solve(tile, n, k, level.rcond, diagonal, [&](int i, int col, W value) {
    const int row = level.is_wide ? n - 1 - i : i;
    write<T>(level.out, member, row, col, shifted(value, exponents[n + col] - most));
  });
}
