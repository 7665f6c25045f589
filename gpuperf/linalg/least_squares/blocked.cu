// What comes before and after a blocked QR in least squares: copies, and the substitution.
#include "../scramble.cuh"
#include "operand.cuh"

constexpr int kCopied = 2048, kMostAcross = 32;  // elements of a tile, and its columns

// Between any two layouts and precisions, through a tile. `down` and `across` count the tiles.
template <typename T>
__global__ void __launch_bounds__(256)
    copy(const Operand source, const Operand target, int rows, int cols, int down, int across) {
  __shared__ Wide<T> memory[kCopied + kMostAcross];
  const int width = min(cols, kMostAcross), height = kCopied / width;
  const int top = blockIdx.x / across % down * height, left = blockIdx.x % across * width;
  const long long member = blockIdx.x / across / down;
  const Tile<Wide<T>> tile = {memory, height | 1, min(height, rows - top)};
  for_each(source, tile.rows, min(width, cols - left),
           [&](int i, int j) { tile(i, j) = read<T>(source, member, top + i, left + j); });
  __syncthreads();
  for_each(target, tile.rows, min(width, cols - left),
           [&](int i, int j) { write<T>(target, member, top + i, left + j, tile(i, j)); });
}

constexpr int kHeld = 4, kProbingBlocks = 2;  // columns of a block, and blocks of a member

// x = R^-1 c, from R's upper triangle. A block holds four columns, and waits for its loads of R.
//
// Eight more columns are noise. A singular value under the cutoff makes such a column's solution
// long, unless less than 1/32 of it lies along that direction. For all eight, the chance of that
// is about 1e-11. A long one sets `doubt`, as does an x that may have left the range.
template <typename T>
__global__ void __launch_bounds__(512) substitute(const Operand r, const Operand c, const Operand x,
                                                  int n, int k, double rcond, int *doubt) {
  using W = Wide<T>;
  extern __shared__ double2 memory[];
  __shared__ W corner_memory[32 * 33];
  const int blocks = kProbingBlocks + (k + kHeld - 1) / kHeld;
  const long long member = blockIdx.x / blocks;
  const int left = (int(blockIdx.x % blocks) - kProbingBlocks) * kHeld;
  const Tile<W> held = {reinterpret_cast<W *>(memory), n | 1, n}, corner = {corner_memory, 33, 32};
  bool has_c = false;
  for_each(c, n, kHeld, [&](int i, int j) {
    const int col = left + j;
    held(i, j) = col < 0 ? number<W>(uniform(-col * uint64_t(n) + i))
                         : col < k ? read<T>(c, member, i, col) : W{};
    has_c |= larger_part(held(i, j)) > 0;
  });
  has_c = __syncthreads_or(has_c);
  double square = 0, of_x = 0;
  for (int first = (n - 1) / 32 * 32; first >= 0; first -= 32) {
    const int width = min(32, n - first);
    for_each(r, width, width, [&](int i, int j) {
      if (i <= j) square += squared(corner(i, j) = read<T>(r, member, first + i, first + j));
    });
    __syncthreads();
    if (warp() < kHeld) {
      const int i = min(lane(), width - 1);
      const W inverse = reciprocal(corner(i, i));
      W value = held(first + i, warp());
      for (int j = width - 1; j >= 0; --j) {
        const W found = from_lane(fused(value, inverse), j);
        if (i <= j) value = i == j ? found : fused(corner(i, j), opposite(found), value);
      }
      __syncwarp();
      if (lane() < width) held(first + i, warp()) = value, of_x += squared(value);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < first; i += blockDim.x) {
      W sums[kHeld] = {};
#pragma unroll 8
      for (int j = first; j < first + width; ++j) {
        const W element = read<T>(r, member, i, j);
        square += squared(element);
#pragma unroll
        for (int col = 0; col < kHeld; ++col) sums[col] = fused(element, held(j, col), sums[col]);
      }
#pragma unroll
      for (int col = 0; col < kHeld; ++col) held(i, col) = plus(held(i, col), opposite(sums[col]));
    }
  }
  block_sums(square, of_x);
  const bool is_short = left < 0 ? 32 * rcond * sqrt(square) * sqrt(of_x) < 1 : isfinite(of_x);
  const bool has_underflowed = !(square > 1e-260) || (has_c && of_x < 1e-260);
  if (threadIdx.x == 0 && (has_underflowed || !is_short)) *doubt = 1;
  if (left < 0) return;
  for_each(x, n, min(kHeld, k - left),
           [&](int i, int j) { write<T>(x, member, i, left + j, held(i, j)); });
}
