// A GEMM's inputs as whole numbers, and its answer by the integer units.
// The answer is made from the numbers' definition and reads no memory, so it shares neither
// arithmetic nor operands with a contender. Tiles are 128 x 128 x 8, and 8 x 8 a thread.
// It is limited by integer issue: making a tile's numbers costs as much as multiplying them.
#include "common.cuh"

// As in integers.py.
struct Factor {
  Word key;
  int lines, depth, first_bits, bits_step, widths, is_sparse;
};

constexpr int kThreads = 256, kTile = 128, kSlice = 8, kOwn = 8, kAcross = kTile / kOwn;

__device__ inline long long element(const Factor &factor, int line, int k) {
  if (factor.is_sparse && k != line % factor.depth) return 0;
  const int bits = factor.first_bits + factor.bits_step * (k % factor.widths);
  const Word random = mixed(factor.key + Word(line) * factor.depth + k);
  const long long size = (random & ((1ull << bits) - 1)) + 1;
  return random >> 63 ? -size : size;
}

// 8 and 16 bits are stored as integers. Every value fits, so its FP32 fields only have to move.
template <class T> __device__ T encoded(long long value, int fraction_bits) {
  if constexpr (sizeof(T) >= 4) {
    return T(value);
  } else {
    constexpr int kSignBit = 8 * sizeof(T) - 1;
    const unsigned wide = __float_as_uint(float(value));
    const unsigned bias = (1u << (kSignBit - fraction_bits - 1)) - 1;
    const unsigned size = ((wide & 0x7FFFFFFF) - ((127 - bias) << 23)) >> (23 - fraction_bits);
    return value ? T((wide >> 31) << kSignBit | size) : T(0);
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    fill(T *values, Factor factor, int along_k, int fraction_bits) {
  const Word count = Word(factor.lines) * factor.depth;
  const Word side = along_k ? factor.depth : factor.lines;
  for (Word i = first_index(); i < count; i += index_step()) {
    const int inner = i % side, outer = i / side;
    const long long value = element(factor, along_k ? outer : inner, along_k ? inner : outer);
    values[i] = encoded<T>(value, fraction_bits);
  }
}

// The lines of `inner` are adjacent in the answer.
template <class Integer, class T>
__global__ void __launch_bounds__(kThreads) multiply(T *answer, Factor inner, Factor outer) {
  __shared__ Integer inners[kSlice][kTile], outers[kSlice][kTile];
  const int tiles = (inner.lines + kTile - 1) / kTile;
  const int first_inner = blockIdx.x % tiles * kTile, first_outer = blockIdx.x / tiles * kTile;
  const int x = threadIdx.x % kAcross, y = threadIdx.x / kAcross;
  Integer sums[kOwn][kOwn] = {};
  for (int first_k = 0; first_k < inner.depth; first_k += kSlice) {
#pragma unroll 1
    for (int i = threadIdx.x; i < kSlice * kTile; i += kThreads) {
      const int line = i % kTile, step = i / kTile, k = first_k + step;
      inners[step][line] = k < inner.depth ? element(inner, first_inner + line, k) : 0;
      outers[step][line] = k < inner.depth ? element(outer, first_outer + line, k) : 0;
    }
    __syncthreads();
#pragma unroll 1
    for (int step = 0; step < kSlice; ++step) {
#pragma unroll
      for (int own = 0; own < kOwn * kOwn; ++own) {
        const int i = own % kOwn, j = own / kOwn;
        sums[j][i] += inners[step][x + i * kAcross] * outers[step][y + j * kAcross];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int own = 0; own < kOwn * kOwn; ++own) {
    const int i = first_inner + x + own % kOwn * kAcross;
    const int j = first_outer + y + own / kOwn * kAcross;
    if (i < inner.lines && j < outer.lines) {
      answer[Word(j) * inner.lines + i] = T(sums[own / kOwn][own % kOwn]);
    }
  }
}

__device__ inline Word bits_of(float value) { return __float_as_uint(value); }
__device__ inline Word bits_of(double value) { return __double_as_longlong(value); }

// Compares C with the answer, if there is a tally, and then overwrites it. Only the sign of a zero
// is free.
template <class T>
__global__ void __launch_bounds__(kThreads)
    audit(T *__restrict__ c, const T *__restrict__ answer, Word count, double blank, Tally *tally) {
  for (Word i = first_index(); i < count; i += index_step()) {
    if (tally && c[i] != answer[i]) note(tally, i, bits_of(c[i]), bits_of(answer[i]));
    c[i] = T(blank);
  }
}
