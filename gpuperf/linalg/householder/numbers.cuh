// Arithmetic that reads the same for float, double, float2 and double2.
#pragma once

#include "../mma.cuh"

template <typename T>
struct Kind;

template <>
struct Kind<float> {
  using Real = float;
  using Wide = double;
};

template <>
struct Kind<double> {
  using Real = double;
  using Wide = double;
};

template <>
struct Kind<float2> {
  using Real = float;
  using Wide = complex;
};

template <>
struct Kind<double2> {
  using Real = double;
  using Wide = complex;
};

template <typename T>
using Real = typename Kind<T>::Real;
template <typename T>
using Wide = typename Kind<T>::Wide;
template <typename T>
constexpr bool kPair = sizeof(T) > sizeof(Real<T>);

template <typename T>
__device__ Real<T> real(T z) {
  if constexpr (kPair<T>) return z.x; else return z;
}

template <typename T>
__device__ Real<T> imaginary(T z) {
  if constexpr (kPair<T>) return z.y; else return 0;
}

template <typename T>
__device__ T number(Real<T> x, Real<T> y = 0) {
  if constexpr (kPair<T>) return {x, y}; else return x;
}

template <typename To, typename From>
__device__ To converted(From z) {
  return number<To>(real(z), imaginary(z));
}

template <typename T>
__device__ T conjugated(T z) {
  return number<T>(real(z), -imaginary(z));
}

template <typename T>
__device__ T scaled(T z, Real<T> factor) {
  return number<T>(real(z) * factor, imaginary(z) * factor);
}

template <typename T>
__device__ T plus(T x, T y) {
  return number<T>(real(x) + real(y), imaginary(x) + imaginary(y));
}

template <typename T>
__device__ T opposite(T z) {
  return number<T>(-real(z), -imaginary(z));
}

// x * y + z
template <typename T>
__device__ T fused(T x, T y, T z = {}) {
  if constexpr (kPair<T>) {
    return {fma(x.x, y.x, fma(-x.y, y.y, z.x)), fma(x.x, y.y, fma(x.y, y.x, z.y))};
  } else {
    return fma(x, y, z);
  }
}

template <typename T>
__device__ Real<T> squared(T z) {
  return real(fused(conjugated(z), z));
}

template <typename T>
__device__ Real<T> larger_part(T z) {
  return kPair<T> ? fmax(fabs(real(z)), fabs(imaginary(z))) : fabs(real(z));
}
