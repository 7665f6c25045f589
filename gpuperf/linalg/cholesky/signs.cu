// Gives explicit factors the signs that LAPACK's have, from L * U = Q + D for the square top of Q.
#include "handover.cuh"

// Each column of Q has `pieces` blocks. Where an element that decides a sign is nearly zero, or a
// column needs hardly any reflection, only Householder's own roundings can tell: the verdict is
// then to give up.
template <typename T>
__global__ void __launch_bounds__(256)
    signs(const Triangle<T> u, const Matrix<T> q, const Matrix<T> r, int pieces, Verdict *verdict) {
  constexpr double kNear = 1e-10;
  const int col = blockIdx.x / pieces, first = blockIdx.x % pieces * 256 + threadIdx.x;
  const double pivot = widened(u.lower[col * (u.ld + 1ll)]).x, size = fabs(pivot) - 1;
  if (first == 0 && !(size > kNear && size < 1 - kNear)) {
    // A row that starts with zeros keeps them under reflection, and zero counts as positive.
    bool is_zero_so_far = pivot == 1;
    for (int j = 0; j <= col; ++j) is_zero_so_far &= is_zero(*q.at(col, j));
    if (!is_zero_so_far) *verdict = kGiveUp;
  }
  if (pivot < 0) return;
  const T minus = narrowed<T>({-1, 0});
  const int step = pieces * 256;
  for (int j = col + first; j < r.cols; j += step) *r.at(col, j) = times(minus, *r.at(col, j));
#pragma unroll 4
  for (int i = first; i < q.rows; i += step) *q.at(i, col) = times(minus, *q.at(i, col));
}
