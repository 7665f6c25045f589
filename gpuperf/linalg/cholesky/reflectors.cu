// The last steps to LAPACK's form, from L * U = Q + D for the square top of Q.
#include "handover.cuh"
#include "../sum.cuh"

constexpr int kThreads = 256;

// Puts L below the diagonal of `out`, and -D * R on and above it. The rows under the square are
// already there. Each column has `pieces` blocks, which leave their share of the squared norm
// of what is below the diagonal.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    reflector_top(const Triangle<T> l, const Triangle<T> u, const Matrix<T> r, const Matrix<T> out,
                  double *squares, int pieces) {
  const int col = blockIdx.x / pieces, step = pieces * kThreads;
  CarefulSum sum;
  const auto add = [&](T element) {
    const complex z = widened(element);
    sum.add(z.x * z.x + z.y * z.y);
  };
  int row = blockIdx.x % pieces * kThreads + threadIdx.x;
  for (; row < r.rows; row += step) {
    if (row > col) {
      add(*out.at(row, col) = l.lower[(long long)col * l.ld + row]);
    } else {
      const double sign = copysign(1.0, widened(u.lower[row * (u.ld + 1ll)]).x);
      *out.at(row, col) = times(narrowed<T>({-sign, 0}), *r.at(row, col));
    }
  }
#pragma unroll 4
  for (; row < out.rows; row += step) add(*out.at(row, col));

  __shared__ double of_warps[kThreads / 32];
  const double of_warp = warp_sum(sum.value);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = of_warp;
  __syncthreads();
  const double total = warp_sum(threadIdx.x < kThreads / 32 ? of_warps[threadIdx.x] : 0);
  if (threadIdx.x == 0) squares[blockIdx.x] = total;
}

// A warp for each column. In exact arithmetic tau is D times U's diagonal. Its size is taken from
// the stored vector instead, which makes each reflector unitary whatever the LU lost.
template <typename T>
__global__ void __launch_bounds__(32)
    reflector_tau(const Triangle<T> u, const double *squares, int pieces, T *tau) {
  const int col = blockIdx.x;
  CarefulSum sum;
  for (int piece = threadIdx.x; piece < pieces; piece += 32) sum.add(squares[col * pieces + piece]);
  const double square = 1 + warp_sum(sum.value);
  const complex pivot = widened(u.lower[col * (u.ld + 1ll)]);
  const double scale = 2 * pivot.x / ((pivot.x * pivot.x + pivot.y * pivot.y) * square);
  if (threadIdx.x == 0) tau[col] = narrowed<T>({scale * pivot.x, scale * pivot.y});
}
