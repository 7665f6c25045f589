// fp16x3 holds a scaled element x as two FP16 numbers, x = high + low / 2^11, to within 2^-22 |x|
// if 2^-14 <= |x| < 2^15.
#pragma once

constexpr float kLowScale = 2048.0f;

__device__ inline float power_of_two(int exponent) { return __int_as_float(exponent + 127 << 23); }

__device__ inline unsigned pack_halves(float first, float second) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

__device__ inline float2 unpack_halves(unsigned pair) {
  float2 x;
  asm("{ .reg .b16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }"
      : "=f"(x.x), "=f"(x.y)
      : "r"(pair));
  return x;
}

// Of eight scaled elements, two in each word.
struct Halves {
  unsigned high[4], low[4];

  __device__ static Halves of(const float (&x)[8]) {
    Halves h;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      h.high[i] = pack_halves(x[2 * i], x[2 * i + 1]);
      const float2 kept = unpack_halves(h.high[i]);
      h.low[i] = pack_halves((x[2 * i] - kept.x) * kLowScale, (x[2 * i + 1] - kept.y) * kLowScale);
    }
    return h;
  }
};
