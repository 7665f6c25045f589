// What the four kernels of split_int8 share. scheme.py and launches.py fill these in.
//
// A line is a row of op(A) or a column of op(B). Each is scaled by a power of two and rounded to
// integers. A plane holds those modulo one number; complex data has two planes for each modulus.
#pragma once

#include "../../mma.cuh"
#include "../batch.cuh"

constexpr int kLevels = 3;  // Each has one modulus more than the one before.
constexpr int kMostModuli = 17;
constexpr int kDigitBits = 40;  // With the 13 bits of a sum of residues, that fills a double.

// A block's tile of C is kRows x kCols. A cluster has kCluster of them, one above the other.
constexpr int kRows = 128, kCols = 256, kCluster = 2;
constexpr int kSlice = 128;  // of k; planes are padded with zeros to whole slices and clusters

template <typename T>
constexpr int kParts = kComplex<T> ? 2 : 1;

// What the eight bytes of x + 2^63 count for, to give a multiple of x.
struct ByteValues {
  unsigned low, high, bias;
};

struct Modulus {
  float value, reciprocal;  // The reciprocal is rounded up.
  ByteValues real, imaginary;
  unsigned headroom;  // a multiple of the modulus, above any sum of ByteValues
  unsigned root;      // of -1: its negative and itself, as two bytes

  // For x < 2^22. The bits of x are those of a subnormal float, and so are those of the results.
  __device__ unsigned reduced(unsigned x) const {
    const float quotient = __fmul_rd(__uint_as_float(x), reciprocal);
    return __float_as_uint(__fmaf_rn(quotient, -value, __uint_as_float(x)));
  }
};

// The first few moduli, whose product is P. Digits go from the lowest to the highest.
struct Level {
  double radius;                       // the largest norm of a scaled line
  double reciprocal, digits[3];        // of P; the first is times 2^kDigitBits
  double cofactors[kMostModuli][3];    // P / modulus
  unsigned inverses[kMostModuli];      // of the cofactors, times 1, 2^8, 2^16 and 2^24, as bytes
  float most_loss;                     // in bits, of |A||B| against the product of the norms
};

struct Scheme {
  Modulus moduli[kMostModuli];
  Level levels[kLevels];
  int fewest;  // moduli, which the first level has
};

template <typename T>
struct Factor {
  Members<T> members;
  uint4 *planes;          // [member][plane][tile][k / 16][line], a byte for each k
  double *inverse_norms;  // [member][line], padded
  int lines, padded_lines, tile_lines, along_k, conjugated;

  __device__ long long line_step() const { return along_k ? members.ld : 1; }
  __device__ long long k_step() const { return along_k ? 1 : members.ld; }

  // The power of two that puts the line's norm between half the radius and all of it.
  __device__ double scale(int member, int line, const Level &level) const {
    const double most = level.radius * inverse_norms[(size_t)member * padded_lines + line];
    return __hiloint2double(__double2hiint(most) & 0x7ff00000, 0);
  }
};

template <typename T>
struct Work {
  Factor<T> a, b;
  Members<T> c;
  uint4 *products;   // [member][plane][column / 16][row], padded; see column_of
  unsigned *moduli;  // how many the survey chose; none leaves the product to the FP64 kernel
  double alpha[2], beta[2];
  int count, k, slices;
};

// Of a byte of `products`. These are the columns that wgmma gives one thread.
__device__ inline int column_of(int group, int byte) {
  return group / 4 * 64 + byte / 2 * 8 + group % 4 * 2 + byte % 2;
}

__device__ inline unsigned low_bytes(unsigned a, unsigned b, unsigned c, unsigned d) {
  return __byte_perm(__byte_perm(a, b, 0x40), __byte_perm(c, d, 0x40), 0x5410);
}

// Every kernel after the survey begins with this.
template <typename T>
__device__ inline int chosen_moduli(const Work<T> &work) {
  await_previous_kernel();
  let_next_kernel_start();
  return __ldcg(work.moduli);
}
