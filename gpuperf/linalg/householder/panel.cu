// Householder QR of up to 32 columns that stay in registers, with one reduction for each column.
//
// A thread has Rows rows of two columns. In step j the owners of column j put it in shared memory,
// and every thread multiplies it with its own two. Those products give the reflector and what it
// does to every other column. The reflector is applied to the finished columns too, which turns
// them into Y at no cost. Shared memory limits a batch, and the latency of a step one matrix.
#include "../overlap.cuh"
#include "reflector.cuh"
#include "strip.cuh"
#include "team.cuh"

// What each step leaves. V and Y stay multiples of their true columns until they are stored.
template <typename T, int Width>
struct Record {
  T top[Width][Width + 1];  // R above the diagonal, and Y on and below it
  T tau[Width], of_v[Width], of_y[Width];
  Real<T> beta[Width];
  Scaling<Real<T>> back[Width];

  __device__ T r(int row, int col) const {
    return back[col](row == col ? number<T>(beta[col]) : top[row][col]);
  }

  __device__ T y(int row, int col) const {
    return row < col ? T{} : fused(top[row][col], of_y[col]);
  }
};

template <typename T, int Width, int Rows, int RowLanes, int Warps, Span Reach>
struct Factoring {
  using Crew = Strip<T, Width, Rows, RowLanes>;

  Team<T, Width, RowLanes, Warps, Reach> team;
  Crew &strip;
  Record<T, Width> &record;
  Run<T, Rows> own[2];

  __device__ int col(int k) const { return 2 * team.col_lane() + k; }
  __device__ int first_row() const { return team.crew() * Crew::kRows; }
  __device__ Run<T, Rows> &run(int column) { return strip.run(team.row_lane(), column); }

  __device__ void take_and_scale() {
    Two<T> largest = {};
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      own[k] = run(col(k));
#pragma unroll
      for (T z : own[k].at) largest.of[k] = Largest{}(largest.of[k], number<T>(larger_part(z)));
    }
    largest = team.total(largest, Largest{});
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      const auto scaling = scaling_for(real(largest.of[k]));
      if (team.warp() + team.row_lane() == 0) record.back[col(k)] = scaling.inverse();
#pragma unroll
      for (T &z : own[k].at) z = scaling(z);
    }
  }

  template <int Parity>
  __device__ void step(int j) {
    // Row j leaves the registers, so that no product needs a mask.
    if (first_row() + team.row_lane() * Rows == j - j % unsigned(Rows)) {
#pragma unroll
      for (int k = 0; k < 2; ++k) record.top[j][col(k)] = own[k].at[0], own[k].at[0] = T{};
    }
    if (col(Parity) == j) run(j) = own[Parity];
    __syncwarp();
    Run<T, Rows> x = run(j);
    Two<T> sums[2] = {};  // two chains, for latency
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
#pragma unroll
      for (int k = 0; k < 2; ++k) {
        sums[i % 2].of[k] = fused(conjugated(x.at[i]), own[k].at[i], sums[i % 2].of[k]);
      }
    }
    Two<T> values = {plus(sums[0].of[0], sums[1].of[0]), plus(sums[0].of[1], sums[1].of[1])};
    Two<T> heads;
    const auto read_heads = [&] { return Two<T>{record.top[j][col(0)], record.top[j][col(1)]}; };
    if (team.gather(values, Sum{}, heads, read_heads)) {
      values = reflect<Parity>(j, heads, values);
      if (Reach > kCrew) x = run(j);  // so that `reflect` could use its registers
    }
    team.scatter(values);
#pragma unroll
    for (int k = 0; k < 2; ++k) own[k].add_and_turn(x, values.of[k]);
  }

  // Q's first columns are I - V * Y^H. This leaves out V's diagonal of ones.
  __device__ void form_q(int cols) {
    own[0] = own[1] = {};
#pragma unroll 2
    for (int j = 0; j < cols; ++j) {
      const Run<T, Rows> x = run(j);
#pragma unroll
      for (int k = 0; k < 2; ++k) {
        const T y = col(k) < cols ? record.y(col(k), j) : T{};
        own[k].add_and_turn(x, fused(opposite(record.of_v[j]), conjugated(y)));
      }
    }
  }

  __device__ void put_back() {
    __syncwarp();
    run(col(0)) = own[0], run(col(1)) = own[1];
    __syncwarp();
  }

 private:
  // From the products with x, how many times x each column gains.
  template <int Parity>
  __device__ Two<T> reflect(int j, const Two<T> &heads, const Two<T> &products) {
    const auto of_owner = [&](Real<T> x) { return __shfl_sync(~0u, x, j / 2, Width / 2); };
    const T own_head = heads.of[Parity];
    const T alpha =
        number<T>(of_owner(real(own_head)), kPair<T> ? of_owner(imaginary(own_head)) : 0);
    const Reflector<T> h(alpha, of_owner(real(products.of[Parity])));
    __syncwarp();
    Two<T> gains;
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      const bool is_own = k == Parity && col(k) == j;
      const T multiple = h.multiple(heads.of[k], products.of[k]);
      gains.of[k] = is_own ? T{} : fused(multiple, h.scale);
      const T head = is_own ? h.lead : plus(heads.of[k], multiple);
      if (team.row_lane() == 0) record.top[j][col(k)] = head;
    }
    if (team.lane() == 0) {
      record.tau[j] = h.tau, record.beta[j] = h.beta;
      record.of_v[j] = h.scale, record.of_y[j] = fused(conjugated(h.tau), h.scale);
    }
    return gains;
  }
};

// With Explicit the panel is a whole matrix, `packed` is its square R, and `y` its Q.
template <typename T, int Width, int Rows, int RowLanes, int Warps, Span Reach, bool Explicit>
__global__ void __launch_bounds__(32 * Warps, Reach == kBlock ? 16 / Warps : 1)
    panel(const Panel<T> p) {
  using Work = Factoring<T, Width, Rows, RowLanes, Warps, Reach>;
  using Crew = typename Work::Crew;
  constexpr int kMembers = 32 / Crew::kLanes;
  __shared__ Record<T, Width> records[kMembers];
  __shared__ typename decltype(Work::team)::Shared board;
  extern __shared__ __align__(16) char strips[];
  const int crew = threadIdx.x / Crew::kLanes;
  const Cluster cluster{p.ranks};
  const int place = Reach == kCrew ? crew : 0, wanted = cluster.index() * kMembers + place;
  const int member = min(wanted, p.members - 1), cols = p.cols;
  Work work{{cluster, board}, ((Crew *)strips)[crew], records[place]};
  const int first = work.first_row(), rows = wanted < p.members ? p.rows - first : 0;

  work.team.meet();
  await_previous_kernel();
  let_next_kernel_start();
  work.strip.fetch(p.source.member(member), first, rows, cols);
  work.take_and_scale();
#pragma unroll 1
  for (int j = 0; j < cols; j += 2) {
    work.template step<0>(j);
    if (j + 1 < cols) work.template step<1>(j + 1);
  }
  __syncwarp();

  const auto &record = work.record;
  const Stack<T> packed = p.packed.member(member), v = p.v.member(member), y = p.y.member(member);
  if constexpr (Explicit) {
    work.form_q(cols);
    work.put_back();
    Crew::each(rows, cols, [&](int own, int col) {
      const int row = first + own;
      T q = work.strip.at(own, col, cols);
      if (row <= col) {
        q = plus(q, plus(number<T>(row == col), opposite(conjugated(record.y(col, row)))));
      }
      y(row, col) = q;
      if (row < cols) packed(row, col) = row <= col ? record.r(row, col) : T{};
    });
    return;
  }
  Crew::each(rows, cols, [&](int own, int col) {
    const int row = first + own;
    const T element = fused(work.strip.at(own, col, col), record.of_v[col]);
    packed(row, col) = row > col ? element : record.r(row, col);
    if (p.v.data) v(row, col) = row > col ? element : number<T>(row == col);
  });
  const bool stores_tau = p.tau.data && rows == p.rows;
  for (int col = work.team.lane(); col < cols && stores_tau; col += Crew::kLanes) {
    p.tau.member(member)(0, col) = record.tau[col];
  }
  if (!p.y.data) return;
  work.put_back();
  Crew::each(rows, cols, [&](int own, int col) {
    const int row = first + own;
    y(row, col) =
        row < cols ? record.y(row, col) : fused(work.strip.at(own, col, cols), record.of_y[col]);
  });
  if (wanted < p.members) {
    const int crews = work.team.warps() * work.team.ranks();
    p.clear_above(member, work.team.crew() * Crew::kLanes + work.team.lane(), crews * Crew::kLanes);
  }
}
