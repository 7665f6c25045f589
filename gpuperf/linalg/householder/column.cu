// A panel of one column that is too long for a cluster's registers, in three passes over it.
//
// The memory bandwidth of one cluster limits it.
#include "../overlap.cuh"
#include "../sum.cuh"
#include "reflector.cuh"
#include "stack.cuh"
#include "team.cuh"

constexpr int kThreads = 1024, kAtOnce = 4;

// Calls visit(row, element) for this thread's rows below the first.
template <typename T, typename Visit>
__device__ void each_below(const Stack<T> &source, int rows, const Cluster &cluster, Visit visit) {
  const int threads = cluster.ranks * kThreads;
  for (int row = cluster.rank() * kThreads + threadIdx.x; row < rows; row += kAtOnce * threads) {
    const auto has = [&](int i) { return (row + i > 0) & (row + i * threads < rows); };
    T elements[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      elements[i] = has(i) ? source.read(row + i * threads, 0) : T{};
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (has(i)) visit(row + i * threads, elements[i]);
    }
  }
}

template <typename T, Span Reach>
__global__ void __launch_bounds__(kThreads) column(const Panel<T> p) {
  using Column = Team<Real<T>, 2, 32, kThreads / 32, Reach>;
  __shared__ typename Column::Shared board;
  const Cluster cluster{p.ranks};
  Column team{cluster, board};
  const auto total = [&](Real<T> own, auto join) { return team.total({own}, join).of[0]; };
  const int member = cluster.index(), thread = cluster.rank() * kThreads + threadIdx.x;
  const Stack<T> source = p.source.member(member), packed = p.packed.member(member);

  team.meet();
  await_previous_kernel();
  let_next_kernel_start();
  const T alpha = source.read(0, 0);
  Real<T> largest = larger_part(alpha);
  each_below(source, p.rows, cluster, [&](int, T z) { largest = fmax(largest, larger_part(z)); });
  const auto scaling = scaling_for(total(fabs(largest), Largest{}));
  CarefulSum below;
  each_below(source, p.rows, cluster, [&](int, T z) { below.add(squared(scaling(z))); });
  const Reflector<T> h(scaling(alpha), total(below.value, Sum{}));

  const auto store = [&](int row, T kept, T v) {
    packed(row, 0) = kept;
    if (!p.y.data) return;
    p.v.member(member)(row, 0) = v, p.y.member(member)(row, 0) = fused(conjugated(h.tau), v);
  };
  each_below(source, p.rows, cluster, [&](int row, T z) {
    const T v = fused(scaling(z), h.scale);
    store(row, v, v);
  });
  if (thread == 0) store(0, scaling.inverse()(number<T>(h.beta)), number<T>(1));
  if (thread == 0 && p.tau.data) p.tau.member(member)(0, 0) = h.tau;
  p.clear_above(member, thread, p.ranks * kThreads);
}
