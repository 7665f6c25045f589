// split_int8: scales A and B, rounds them to integers, and writes those modulo each modulus.
// A thread has 16 elements of one line, which are one store to each plane. Memory limits it.
//
// For complex data, with r * r = -1, the planes are re + r * im and re - r * im. Each of those
// multiplies as the complex numbers do.
#include "work.cuh"

constexpr int kThreads = 128, kStrip = 32, kDepth = 64;  // A block's patch is kStrip x kDepth.
constexpr int kHeld = 16, kPhases = kDepth / kHeld;

// A warp's load takes only a part of each cache line, so the L2 is asked for the rest at once.
__device__ inline double read_ahead(const double *from) {
  double x;
  asm volatile("ld.global.nc.L2::256B.f64 %0, [%1];" : "=d"(x) : "l"(from));
  return x;
}

__device__ inline complex read_ahead(const complex *from) { return __ldg(from); }

// Plus 2^63, so that its bytes have no sign.
__device__ inline uint2 rounded(double x) {
  const long long whole = __double2ll_rn(x);
  return {unsigned(whole), unsigned(whole >> 32) ^ 1u << 31};
}

__device__ inline unsigned congruent(uint2 x, const ByteValues &values) {
  return __dp4a(x.x, values.low, __dp4a(x.y, values.high, values.bias));
}

__device__ inline uint4 packed(const unsigned (&x)[kHeld]) {
  const auto word = [&](int i) { return low_bytes(x[i], x[i + 1], x[i + 2], x[i + 3]); };
  return {word(0), word(4), word(8), word(12)};
}

// A thread takes every fourth k, so that its neighbours read the rest of each sector. The order
// of the terms does not matter while A and B agree on it.
template <typename T>
__device__ inline void split_patch(const Work<T> &work, const Factor<T> &factor,
                                   const Scheme &scheme, int moduli, int member, unsigned patch) {
  const unsigned strips = factor.tile_lines / kStrip, steps = work.slices * (kSlice / kDepth);
  const int tile = patch / strips / steps, step = patch / strips % steps;
  const int phase = factor.along_k ? threadIdx.x % kPhases : threadIdx.x / kStrip;
  const int seat =
      patch % strips * kStrip + (factor.along_k ? threadIdx.x / kPhases : threadIdx.x % kStrip);
  const int line = tile * factor.tile_lines + seat, first = step * kDepth + phase;

  const T *from = factor.members[member] + line * factor.line_step() + first * factor.k_step();
  const int left = line < factor.lines ? work.k - first : 0;
  T held[kHeld];
#pragma unroll
  for (int i = 0; i < kHeld; ++i) {
    held[i] = i * kPhases < left ? read_ahead(from + i * kPhases * factor.k_step()) : T{};
  }
  const double scale = factor.scale(member, line, scheme.levels[moduli - scheme.fewest]);
  uint2 whole[kHeld][kParts<T>];
#pragma unroll
  for (int i = 0; i < kHeld; ++i) {
    if constexpr (kComplex<T>) {
      whole[i][0] = rounded(held[i].x * scale);
      whole[i][1] = rounded(held[i].y * (factor.conjugated ? -scale : scale));
    } else {
      whole[i][0] = rounded(held[i] * scale);
    }
  }

  const size_t plane = size_t(factor.padded_lines) * steps * kPhases;
  uint4 *to = factor.planes + plane * member * moduli * kParts<T> +
              ((size_t(tile) * steps + step) * kPhases + phase) * factor.tile_lines + seat;
#pragma unroll 1
  for (int index = 0; index < moduli; ++index) {
    const Modulus modulus = scheme.moduli[index];
    unsigned found[kParts<T>][kHeld];
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      const unsigned real = congruent(whole[i][0], modulus.real);
      if constexpr (kComplex<T>) {
        const unsigned imaginary = congruent(whole[i][1], modulus.imaginary);
        found[0][i] = modulus.reduced(real + imaginary);
        found[1][i] = modulus.reduced(real - imaginary + modulus.headroom);
      } else {
        found[0][i] = modulus.reduced(real);
      }
    }
#pragma unroll
    for (const auto &part : found) *to = packed(part), to += plane;
  }
}

template <typename T>
__global__ void __launch_bounds__(kThreads, kComplex<T> ? 3 : 8)
    residues(const __grid_constant__ Work<T> work, const __grid_constant__ Scheme scheme) {
  const int moduli = chosen_moduli(work);
  if (!moduli) return;
  const unsigned steps = work.slices * (kSlice / kDepth);
  const unsigned of_a = work.a.padded_lines / kStrip * steps;
  const unsigned of_both = of_a + work.b.padded_lines / kStrip * steps;
  for (unsigned job = blockIdx.x; job < of_both * work.count; job += gridDim.x) {
    const unsigned patch = job % of_both;
    split_patch(work, patch < of_a ? work.a : work.b, scheme, moduli, job / of_both,
                patch < of_a ? patch : patch - of_a);
  }
}
