// split_int8: rebuilds each element of C from its residues, and undoes the scaling.
// A thread has one row of eight real or four complex columns. Memory limits it.
//
// With P the product of the moduli, the element is the sum of residue * P / modulus, less the
// nearest multiple of P. That is worked out exactly, in three digits, and rounded once.
#include "work.cuh"

constexpr int kThreads = 128, kSums = 8;  // of a thread
constexpr double kDigit = 1ull << kDigitBits;
// An integer is used as the subnormal with its bits, which saves converting it. The cofactors come
// times 2^900, and this makes up the rest.
constexpr double kToWhole = 0x1p174;

struct WideSum {
  double digits[3];

  __device__ void add(unsigned residue, const double (&cofactor)[3]) {
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      digits[i] = fma(__hiloint2double(0, residue), cofactor[i], digits[i]);
    }
  }

  // Over kToWhole.
  __device__ double centred(const Level &level) const {
    constexpr double kRounder = 0x1.8p52;
    const double turns =
        fma(fma(digits[2], kDigit, digits[1]), level.reciprocal, kRounder) - kRounder;
    const auto digit = [&](int i) { return fma(-turns, level.digits[i], digits[i]); };
    const double upper = fma(digit(2), kDigit, digit(1));
    const double lost = fma(digit(2), kDigit, -upper) + digit(1);
    return fma(upper, kDigit, fma(lost, kDigit, digit(0)));
  }
};

// A thread's bytes of one modulus: two words of a real plane, or one of each complex plane.
template <typename T>
__device__ inline uint2 residues_at(const char *from, size_t plane_bytes) {
  if constexpr (kComplex<T>) {
    return {__ldcs((const unsigned *)from), __ldcs((const unsigned *)(from + plane_bytes))};
  } else {
    return __ldcs((const uint2 *)from);
  }
}

template <typename T>
__device__ inline void add_modulus(WideSum (&sums)[kSums], uint2 words, const Modulus &modulus,
                                   const double (&cofactor)[3]) {
#pragma unroll
  for (int byte = 0; byte < 4; ++byte) {
    if constexpr (kComplex<T>) {
      // The two planes, u and v, came halved, so re = u + v and im = r * (v - u).
      const unsigned pairs = __byte_perm(words.x, words.y, byte < 2 ? 0x5140 : 0x7362);
      const int shift = byte % 2 * 16;
      sums[2 * byte].add(__dp4a(pairs, 0x0101u << shift, 0u), cofactor);
      sums[2 * byte + 1].add(modulus.reduced(__dp4a(pairs, modulus.root << shift, 0u)), cofactor);
    } else {
      sums[byte].add(__byte_perm(words.x, 0, 0x4440 + byte), cofactor);
      sums[byte + 4].add(__byte_perm(words.y, 0, 0x4440 + byte), cofactor);
    }
  }
}

__device__ inline double reciprocal_of_power(double x) {
  return __hiloint2double(0x7fe00000 - __double2hiint(x), 0);
}

// `place` counts the threads of one group of 16 columns.
template <typename T>
__device__ inline void rebuild_patch(const Work<T> &work, const Scheme &scheme, int moduli,
                                     int member, int group, int place) {
  constexpr int kHeld = kSums / kParts<T>, kSharers = 16 / kHeld;
  const int row = place / kSharers, first = column_of(group, place % kSharers * kHeld);
  if (row >= work.a.lines || first >= work.b.lines) return;

  const size_t plane_bytes = size_t(work.a.padded_lines) * work.b.padded_lines;
  const char *from = (const char *)(work.products + size_t(group) * work.a.padded_lines) +
                     plane_bytes * member * moduli * kParts<T> + place * kHeld;
  uint2 words[kMostModuli];
#pragma unroll
  for (int index = 0; index < kMostModuli; ++index, from += plane_bytes * kParts<T>) {
    words[index] = index < moduli ? residues_at<T>(from, plane_bytes) : uint2{};
  }
  const Level &level = scheme.levels[moduli - scheme.fewest];
  const double of_row = reciprocal_of_power(work.a.scale(member, row, level)) * kToWhole;
  WideSum sums[kSums] = {};
#pragma unroll
  for (int index = 0; index < kMostModuli; ++index) {
    if (index >= moduli) break;
    add_modulus<T>(sums, words[index], scheme.moduli[index], level.cofactors[index]);
  }

  const T alpha = scalar<T>(work.alpha), beta = scalar<T>(work.beta);
  T *c = work.c[member] + first * work.c.ld + row, found[kHeld];
  __builtin_assume(__isGlobal(c));
#pragma unroll
  for (int byte = 0; byte < kHeld; ++byte) {
    const int col = column_of(0, byte);
    const double of_col = reciprocal_of_power(work.b.scale(member, first + col, level));
    const auto part = [&](int i) { return sums[i].centred(level) * of_row * of_col; };
    if constexpr (kComplex<T>) {
      found[byte] = times(alpha, T{part(2 * byte), part(2 * byte + 1)});
    } else {
      found[byte] = times(alpha, part(byte));
    }
  }
  // With beta = 0, C may hold NaN and must not be read.
  const auto each_inside = [&](auto with) {
#pragma unroll
    for (int byte = 0; byte < kHeld; ++byte) {
      const int col = column_of(0, byte);
      if (first + col < work.b.lines) with(c[col * work.c.ld], found[byte]);
    }
  };
  if (!is_zero(beta)) each_inside([&](T &old, T &x) { x = times(beta, old, x); });
  each_inside([](T &place, T &x) { place = x; });
}

template <typename T>
__global__ void __launch_bounds__(kThreads, 4)
    rebuild(const __grid_constant__ Work<T> work, const __grid_constant__ Scheme scheme) {
  const int moduli = chosen_moduli(work);
  if (!moduli) return;
  const unsigned patches = work.a.padded_lines * (16 * kParts<T> / kSums) / kThreads;  // of a group
  const unsigned groups = work.b.padded_lines / 16;
  for (unsigned job = blockIdx.x; job < patches * groups * work.count; job += gridDim.x) {
    rebuild_patch(work, scheme, moduli, job / patches / groups, job / patches % groups,
                  job % patches * kThreads + threadIdx.x);
  }
}
