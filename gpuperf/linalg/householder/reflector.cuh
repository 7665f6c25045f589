// One reflector, by LAPACK's conventions, from a column that was scaled to keep squares in range.
#pragma once

#include "numbers.cuh"

// A power of two, in two equal factors because the whole may be out of range.
template <typename R>
struct Scaling {
  R half;

  template <typename T>
  __device__ T operator()(T z) const {
    return scaled(scaled(z, half), half);
  }

  __device__ Scaling inverse() const { return {1 / half}; }
};

// Takes a column's largest part as high as a sum of 2^31 squares allows. That leaves the most room
// below, for what elimination leaves of the column.
__device__ inline Scaling<float> scaling_for(float largest) {
  return {__int_as_float((127 + ((45 + 127 - (__float_as_int(largest) >> 23)) >> 1)) << 23)};
}

__device__ inline Scaling<double> scaling_for(double largest) {
  const int half = (490 + 1023 - (__double2hiint(largest) >> 20)) >> 1;
  return {__hiloint2double((1023 + half) << 20, 0)};
}

// 1 / sqrt(x) and 1 / x of normal numbers, by Newton's steps from the hardware's estimates. The
// library's have branches for other numbers, which would keep them from overlapping.
template <typename R>
__device__ R inverse_root(R x) {
  R y;
  if constexpr (sizeof(R) == 4) {
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  } else {
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
  }
  const R off = fma(-x * y, y, R(1));
  return fma(y * off, fma(off, R(0.375), R(0.5)), y);
}

template <typename R>
__device__ R inverse_of(R x) {
  R y;
  if constexpr (sizeof(R) == 4) {
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  } else {
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
  }
  const R off = fma(-x, y, R(1));
  return fma(y, fma(off, off, off), y);
}

// I - tau * v * v^H with v = (1, scale * x), whose adjoint takes (alpha, x) to (beta, 0).
template <typename T>
struct Reflector {
  // Of a column's squared norm. Less would lose digits to underflow, and counts as nothing: it is
  // under 1e-28 of the column's largest element, or 1e-290 in double precision.
  static constexpr Real<T> kLeast = sizeof(Real<T>) == 4 ? 0x1p-100 : 0x1p-960;

  T tau, scale, lead;  // lead = 1 / scale
  Real<T> beta, reciprocal;

  // `below` is the squared norm of x.
  __device__ Reflector(T alpha, Real<T> below) {
    const Real<T> square = squared(alpha) + below;
    const bool idle = (square < kLeast) | ((below == 0) & (imaginary(alpha) == 0));
    const Real<T> over_norm = -copysign(inverse_root(square), real(alpha));
    const Real<T> rough = square * over_norm;
    const Real<T> signed_norm = fma(fma(-rough, rough, square), over_norm / 2, rough);
    lead = idle ? number<T>(1) : plus(alpha, number<T>(-signed_norm));
    const Real<T> inverse = inverse_of(kPair<T> ? squared(lead) : real(lead));
    scale = idle ? T{} : kPair<T> ? scaled(conjugated(lead), inverse) : number<T>(inverse);
    beta = idle ? real(alpha) : signed_norm;
    reciprocal = idle ? 0 : fma(fma(-signed_norm, over_norm, Real<T>(1)), over_norm, over_norm);
    tau = idle ? T{} : scaled(lead, -reciprocal);
  }

  // How many times v the adjoint adds to the column (head, rest), given x^H * rest.
  __device__ T multiple(T head, T product) const {
    return fused(opposite(conjugated(tau)), head, scaled(product, reciprocal));
  }
};
