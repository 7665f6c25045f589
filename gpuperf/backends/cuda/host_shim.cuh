// Included ahead of every kernel: the names that nvcc users take for granted and NVRTC lacks.
#pragma once

typedef unsigned int uint;
typedef unsigned short ushort;
typedef unsigned long ulong;
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef long long intptr_t;
typedef unsigned long long uintptr_t;

#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif
#ifndef NAN
#define NAN __int_as_float(0x7fffffff)
#endif
#define FLT_MAX 3.402823466e+38f
#define FLT_MIN 1.175494351e-38f
#define FLT_EPSILON 1.192092896e-07f
#define INT_MAX 0x7fffffff
#define UINT32_MAX 0xffffffffU
#define M_PI 3.14159265358979323846
#define INT_MIN (-INT_MAX - 1)

namespace std {
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::intptr_t, ::ptrdiff_t, ::size_t;
using ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;
using ::abs, ::ceil, ::fabs, ::floor, ::fma, ::fmaf, ::sqrt;

template <typename T>
__device__ constexpr const T &min(const T &x, const T &y) { return y < x ? y : x; }
template <typename T>
__device__ constexpr const T &max(const T &x, const T &y) { return x < y ? y : x; }
}  // namespace std
