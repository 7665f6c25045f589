// Householder QR of a small matrix that stays in registers, with no work on what is finished.
//
// Rows and columns are dealt out in turn to a team of RowLanes x ColLanes threads, so each has
// Rows x Cols elements, and all run out of them at the same pace. There is one loop for each of a
// thread's rows, compiled for what is left by then. Threads that share a column are in one warp.
// Memory limits the smallest matrices, and the latency of a step the largest.
#include "../overlap.cuh"
#include "reflector.cuh"
#include "stack.cuh"

// Orders magnitudes as far as their exponents go. Unlike fmax, it is cheap in double precision.
__device__ inline int rough_size(float x) { return __float_as_int(x) & INT_MAX; }
__device__ inline int rough_size(double x) { return __double2hiint(x) & INT_MAX; }

template <typename T, int RowLanes, int ColLanes, int Rows, int Cols, int Factored>
struct Whole {
  using R = Real<T>;
  static constexpr int kLanes = RowLanes * ColLanes, kPerVector = 16 / sizeof(T);
  static_assert(ColLanes % RowLanes == 0);

  // What the owners of the pivot column tell the team.
  struct alignas(16) Pivot {
    // An odd number of vectors for each lane spreads them over the banks.
    T x[RowLanes][((Rows + kPerVector - 1) / kPerVector | 1) * kPerVector];
    R below[ColLanes][RowLanes];  // parts of the squared norm under the diagonal
  };

  struct Shared {
    Pivot pivots[2];  // by turns, so that a step needs only one barrier
    Scaling<R> back[Cols][ColLanes];
  };

  Shared &shared;
  Stack<T> matrix, taus;
  int rows, cols, steps;
  T own[Cols][Rows];
  T tau, of_v;  // of this thread's latest pivot column, which stays a multiple of v until stored
  R beta;

  __device__ static int row_lane() { return threadIdx.x % RowLanes; }
  __device__ static int col_lane() { return threadIdx.x % kLanes / RowLanes; }
  __device__ static int row(int i) { return i * RowLanes + row_lane(); }
  __device__ static int col(int k) { return k * ColLanes + col_lane(); }

  // A column from this thread's first row on.
  struct Tail {
    T *first;
    int count;
  };

  __device__ Tail tail(int k) const {
    T *first = matrix.data + col(k) * matrix.ld + row_lane();
    int count = col(k) < cols ? rows - row_lane() : 0;
    // Or the compiler works out each store's address anew, and keeps the loads' predicates.
    asm volatile("" : "+l"(first), "+r"(count));
    __builtin_assume(__isGlobal(first));
    return {first, count};
  }

  __device__ void fetch_and_scale() {
#pragma unroll
    for (int k = 0; k < Cols; ++k) {
      const auto [first, count] = tail(k);
#pragma unroll
      for (int i = 0; i < Rows; ++i) own[k][i] = i * RowLanes < count ? first[i * RowLanes] : T{};
    }
#pragma unroll
    for (int k = 0; k < Cols; ++k) {
      const auto scaling = scaling_for(largest(own[k]));
      if (row_lane() == 0) shared.back[k][col_lane()] = {inverse_of(scaling.half)};
#pragma unroll
      for (T &z : own[k]) z = scaling(z);
    }
  }

  // Into L2, for the team that will take this one's place. A column has at most RowLanes lines.
  __device__ void prefetch(const Stack<T> &next) const {
    const int first = row_lane() * (128 / sizeof(T));
#pragma unroll
    for (int k = 0; k < Cols; ++k) {
      if ((first < rows) & (col(k) < cols)) {
        asm volatile("prefetch.global.L2 [%0];" ::"l"(&next(first, col(k))));
      }
    }
  }

  template <int K = 0, int Top = 0>
  __device__ void factor_and_store() {
    if constexpr (K < Factored && Top < Rows && Top * RowLanes < (K + 1) * ColLanes) {
      const int end = min(steps, (Top + 1) * RowLanes);
#pragma unroll 1
      for (int j = Top * RowLanes; j < end; ++j) step<K, Top>(j);
      factor_and_store<K, Top + 1>();
    } else if constexpr (K < Cols) {
      store<K>();
      factor_and_store<K + 1, Top>();
    }
  }

 private:
  __device__ static R largest(const T (&column)[Rows]) {
    int size = 0;
#pragma unroll
    for (T z : column) size = max(size, max(rough_size(real(z)), rough_size(imaginary(z))));
#pragma unroll
    for (int step = 1; step < RowLanes; step *= 2) {
      size = max(size, __shfl_xor_sync(~0u, size, step));
    }
    return sizeof(R) == 4 ? R(__int_as_float(size)) : R(__hiloint2double(size, 0));
  }

  __device__ static T total(T z) {
#pragma unroll
    for (int step = 1; step < RowLanes; step *= 2) {
      const R x = __shfl_xor_sync(~0u, real(z), step);
      z = plus(z, number<T>(x, kPair<T> ? __shfl_xor_sync(~0u, imaginary(z), step) : 0));
    }
    return z;
  }

  // In `tell` and `step`, column j is among the threads' columns K, and row j among their rows Top.
  template <int K, int Top>
  __device__ void tell(int j, Pivot &pivot) const {
    // Every lane sums its own column, since in a branch nothing would overlap these two chains.
    T sums[2] = {};
#pragma unroll
    for (int i = Top; i < Rows; ++i) {
      T &sum = sums[(i - Top) % 2];
      if (i > Top || row(Top) > j) sum = fused(conjugated(own[K][i]), own[K][i], sum);
    }
    pivot.below[col_lane()][row_lane()] = real(sums[0]) + real(sums[1]);
    if (col(K) == j) {
#pragma unroll
      for (int i = Top - Top % kPerVector; i < Rows; ++i) pivot.x[row_lane()][i] = own[K][i];
    }
    kLanes > 32 ? __syncthreads() : __syncwarp();
  }

  template <int K, int Top>
  __device__ void step(int j) {
    Pivot &pivot = shared.pivots[j % 2u];
    tell<K, Top>(j, pivot);
    R below[RowLanes];
#pragma unroll
    for (int i = 0; i < RowLanes; ++i) below[i] = pivot.below[j - K * ColLanes][i];
#pragma unroll
    for (int half = RowLanes / 2; half; half /= 2) {
#pragma unroll
      for (int i = 0; i < half; ++i) below[i] += below[i + half];
    }
    const Reflector<T> h(pivot.x[j - Top * RowLanes][Top], below[0]);
    T x[Rows];  // v / h.scale
#pragma unroll
    for (int i = Top; i < Rows; ++i) x[i] = pivot.x[row_lane()][i];
    x[Top] = row(Top) > j ? x[Top] : row(Top) == j ? h.lead : T{};
    if (col(K) == j) tau = h.tau, of_v = h.scale, beta = h.beta;

    T gains[Cols];
#pragma unroll
    for (int k = K; k < Cols; ++k) {
      T sum = {};  // upwards, since x[Top] waits for the reflector
#pragma unroll
      for (int i = Rows - 1; i >= Top; --i) sum = fused(conjugated(x[i]), own[k][i], sum);
      gains[k] = fused(total(sum), scaled(h.scale, h.reciprocal));
    }
    if (col(K) <= j) gains[K] = {};
#pragma unroll
    for (int k = K; k < Cols; ++k) {
#pragma unroll
      for (int i = Top; i < Rows; ++i) own[k][i] = fused(x[i], gains[k], own[k][i]);
    }
  }

  template <int K>
  __device__ void store() const {
    const auto back = shared.back[K][col_lane()];
    const auto [first, count] = tail(K);
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      T z = own[K][i];
      if (K >= Factored || i * RowLanes < K * ColLanes) {
        z = back(z);
      } else if (i * RowLanes >= (K + 1) * ColLanes) {
        z = fused(z, of_v);
      } else {
        z = row(i) > col(K) ? fused(z, of_v) : back(row(i) < col(K) ? z : number<T>(beta));
      }
      if (i * RowLanes < count) first[i * RowLanes] = z;
    }
    if (K < Factored && row_lane() == 0 && col(K) < min(rows, cols)) taus(0, col(K)) = tau;
  }
};

// In place. It stops after Factored of each thread's columns, and leaves the others updated.
// The card holds about `at_once` members at a time.
template <typename T, int RowLanes, int ColLanes, int Rows, int Cols, int Factored, int Threads,
          int Resident>
__global__ void __launch_bounds__(Threads, Resident) whole(const Panel<T> p, int at_once) {
  using Work = Whole<T, RowLanes, ColLanes, Rows, Cols, Factored>;
  constexpr int kMembers = Threads / Work::kLanes;
  static_assert(Work::kLanes <= 32 || kMembers == 1);
  __shared__ typename Work::Shared shared[kMembers];
  const int place = kMembers > 1 ? threadIdx.x / Work::kLanes : 0;
  const int member = blockIdx.x * kMembers + place;
  Work work{shared[place], p.packed.member(member), p.tau.member(member),
            p.rows,        member < p.members ? p.cols : 0, min(p.rows, p.cols)};

  await_previous_kernel();
  let_next_kernel_start();
  work.fetch_and_scale();
  if (member + at_once < p.members) work.prefetch(p.packed.member(member + at_once));
  work.factor_and_store();
}
