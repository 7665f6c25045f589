// FP64 tensor cores, for real and complex matrices alike.
//
// One instruction adds a 16 x 8 by 8 x 8 real product to a warp's sums. A complex matrix puts
// its real parts in the upper eight rows and its imaginary parts in the lower eight, so a Block
// is 16 x 8 real or 8 x 8 complex numbers in the same four registers.
#pragma once

using complex = double2;

template <typename T>
constexpr bool kComplex = sizeof(T) == sizeof(complex);

// On the integer pipe, which has the time.
__device__ inline double negated(double x) {
  return __hiloint2double(__double2hiint(x) ^ INT_MIN, __double2loint(x));
}

__device__ inline double conjugate(double x) { return x; }
__device__ inline complex conjugate(complex z) { return {z.x, negated(z.y)}; }
__device__ inline bool is_zero(double x) { return x == 0; }
__device__ inline bool is_zero(complex z) { return z.x == 0 && z.y == 0; }

// x * y + z
__device__ inline double times(double x, double y, double z = 0) { return fma(x, y, z); }
__device__ inline complex times(complex x, complex y, complex z = {}) {
  return {fma(x.x, y.x, fma(-x.y, y.y, z.x)), fma(x.x, y.y, fma(x.y, y.x, z.y))};
}

__device__ inline int lane_row() { return threadIdx.x % 32 / 4; }
__device__ inline int lane_in_row() { return threadIdx.x % 4; }

template <typename T>
struct Block {
  static constexpr int kRows = kComplex<T> ? 8 : 16;
  static constexpr int kHeld = kComplex<T> ? 2 : 4;  // elements, by one thread

  double word[4];

  __device__ static int row(int held) { return lane_row() + held / 2 * 8; }
  __device__ static int col(int held) { return 2 * lane_in_row() + held % 2; }

  __device__ T get(int held) const {
    if constexpr (kComplex<T>) {
      return {word[held], word[held + 2]};
    } else {
      return word[held];
    }
  }

  __device__ void set(int held, T value) {
    if constexpr (kComplex<T>) {
      word[held] = value.x, word[held + 2] = value.y;
    } else {
      word[held] = value;
    }
  }

  // With g = lane_row() and t = lane_in_row(), a0 to a3 are at (g, t), (g + 8, t), (g, t + 4)
  // and (g + 8, t + 4) of the left factor, b0 and b1 at (t, g) and (t + 4, g) of the right one.
  __device__ void add_product(double a0, double a1, double a2, double a3, double b0, double b1) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
                 " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                 : "+d"(word[0]), "+d"(word[1]), "+d"(word[2]), "+d"(word[3])
                 : "d"(a0), "d"(a1), "d"(a2), "d"(a3), "d"(b0), "d"(b1));
#else
    add_product(a0, a1, b0), add_product(a2, a3, b1);
#endif
  }

  // The same with four terms.
  __device__ void add_product(double a0, double a1, double b) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
                 " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : "+d"(word[0]), "+d"(word[1]), "+d"(word[2]), "+d"(word[3])
                 : "d"(a0), "d"(a1), "d"(b));
#else
    add_upper_or_lower(0, a0, b), add_upper_or_lower(2, a1, b);
#endif
  }

  // Four complex terms: a is at (g, t) of the left factor and b at (t, g) of the right one.
  __device__ void add_product(complex a, complex b) {
    add_product(a.x, a.y, negated(a.y), a.x, b.x, b.y);
  }

 private:
  __device__ void add_upper_or_lower(int first, double a, double b) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(word[first]), "+d"(word[first + 1])
        : "d"(a), "d"(b));
  }
};
