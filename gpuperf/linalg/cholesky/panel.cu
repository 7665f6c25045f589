// CholeskyQR of up to 128 columns in one launch, which chooses its own passes.
//
// A team of blocks takes one member after another. In a pass each block sums the Gram matrix of
// its own rows, the team adds those up, and each block factors the total for itself. So the factor
// is in its shared memory when it divides its rows by it. Memory limits a tall matrix up to about
// 64 columns, the tensor cores a wider one, and the small factorisations a short one.
//
// Rare work is in the namespace `seldom`, since ptxas lays functions out by their mangled names and
// so puts those last. Ahead of the others, they add up to 4 us to every launch on an H100.
// No function that is not inlined calls another: that would make all of them spill more.
#include "disturb.cuh"
#include "gram.cuh"
#include "judge.cuh"
#include "plain.cuh"
#include "results.cuh"
#include "solve.cuh"
#include "team.cuh"

// With the first two the panel is a whole matrix, `packed` is its square R, and `y` its Q.
enum Form : int { kPositive, kSigned, kReflectors };

// Zero at first.
struct Tally {
  unsigned passes, doubts, counters[1];  // a counter for each team
};

struct Method {
  Tally *tally;
  char *scratch;
  long long team_bytes;
  Rule rule;
  Form form;
  int most_terms, most_growth;
};

// A team's memory begins with this. Then come a Triangle and a row of doubles for each block.
template <typename T, int Blocks, typename W = Wide<T>>
struct Scratch {
  Evidence<W, Blocks> evidence;
  Factor<W, Blocks> kept;
  Triangle<W, Blocks> totals[2];  // The factors' product goes back and forth.
  W tau[8 * Blocks];
  Top<T, 8 * Blocks> top;
};

template <typename T, int Bands, int Warps>
struct Shared {
  static constexpr int kBlocks = 2 * Bands;

  union {
    typename Gram<T, Bands, Warps>::Tiles tiles;
    Judging<kBlocks, Warps> judging;
    Multipliers<Wide<T>, kBlocks> multipliers;
    double squares[Warps * 8 * kBlocks * 2];
    Dots<Wide<T>, 8 * kBlocks> dots;
  };
  Factor<Wide<T>, kBlocks> factor;
  Wide<T> pivots[8 * kBlocks];
};

template <typename T>
__device__ Stack<T> reversed(const Stack<T> &x, int cols) {
  return {&x(0, cols - 1), 1, -x.ld};
}

namespace seldom {

// Replaces the last pass's reflectors and factor by Householder's own.
template <typename Team, typename T, typename Scratch, typename Shared>
__device__ __noinline__ void start_over(Team team, const Panel<T> &p, int member, int pass,
                                        Scratch &scratch, Shared &shared) {
  using Step = decltype(shared.dots);
  auto &r = shared.factor.lower;
  T *whole = p.y.data ? p.v.member(member).data : nullptr;
  reflect_plainly(team, p.packed.member(member), p.cols, scratch.top.of_a, r, whole, scratch.tau,
                  shared.dots, (Step *)(&scratch + 1), (Step &)scratch.evidence);
  if (const int own = threadIdx.x; own < p.cols) {
    shared.pivots[own] = number<Wide<T>>(-1);  // R has its signs.
    if (!team.rank && p.tau.data) p.tau.member(member)(0, own) = converted<T>(scratch.tau[own]);
  }
  chain(team, r, pass ? scratch.totals + (pass - 1) % 2 : nullptr, scratch.totals[pass % 2]);
}

}  // namespace seldom

template <typename T, int Bands, int Warps, int SharedBytes>
__global__ void __launch_bounds__(32 * Warps, 8 / Warps)
    cholesky_panel(const __grid_constant__ Panel<T> p, const __grid_constant__ Method method) {
  using W = Wide<T>;
  using Sums = Gram<T, Bands, Warps>;
  using Lower = Triangle<W, 2 * Bands>;
  constexpr int kThreads = 32 * Warps, kCols = 16 * Bands;
  static_assert(sizeof(Shared<T, Bands, Warps>) <= SharedBytes);
  extern __shared__ __align__(128) char memory[];
  auto &shared = *(Shared<T, Bands, Warps> *)memory;
  auto &r = shared.factor;
  const int index = blockIdx.x / p.ranks, cols = p.cols, own = threadIdx.x;
  const Team<Sums::kRows * (Sums::kGroups > 1 ? 1 : 2), Warps> team{
      p.ranks, int(blockIdx.x % p.ranks), p.rows, method.tally->counters + index};
  auto &scratch = *(Scratch<T, 2 * Bands> *)(method.scratch + index * method.team_bytes);
  Lower *parts = (Lower *)(&scratch + 1);
  const Rule &rule = method.rule;
  const bool reflects = method.form == kReflectors;

#pragma unroll 1
  for (int member = index; member < p.members; member += gridDim.x / p.ranks) {
    int pass = 0;
    // The pass after the last finds Y, if that is wanted.
#pragma unroll 1
    for (bool finds_y = false;; ++pass) {
      const Stack<T> x = finds_y ? reversed(p.y.member(member), cols)
                                 : (reflects ? p.packed : p.y).member(member);
      const Stack<T> a = finds_y ? reversed(p.v.member(member), cols)
                                 : pass ? x : p.source.member(member);
      Sums::form(team, a, cols, method.most_terms, shared.tiles, r.lower);
      team.add_up(r.lower, parts, scratch.evidence.gram);
      if (team.size > 1) copy<kThreads>(r.lower, scratch.evidence.gram), __syncthreads();

      Verdict verdict = kLast;
      if (finds_y) {
        factor_for_y(r, scratch.tau, cols);
      } else {
        // One rescaling brings any finite column down into range.
        const bool is_large = own < cols && !(real(r.lower.at(own, own)) <= rule.most_square);
        verdict = __syncthreads_or((pass && is_large) || pass == rule.most_passes)
                      ? kHopeless
                      : judge_and_factor(team, scratch.evidence, cols, rule, r, shared.judging);
        if (verdict == kOutOfRange) seldom::rescale(team, a, x, cols, pass, rule, r.lower);
        if (verdict == kHopeless) {
          for (int i = own; i < sizeof(r) / 8; i += kThreads) ((double *)&r)[i] = NAN;
          __syncthreads();
        }
        chain(team, r.lower, pass ? scratch.totals + (pass - 1) % 2 : nullptr,
              scratch.totals[pass % 2]);
        if (verdict >= kOutOfRange && own == 0) method.tally->doubts = 1;
        if (verdict == kOutOfRange) continue;
      }

      const bool ends = verdict != kShifted, finds_v = ends && reflects && !finds_y;
      if (ends && !finds_y && method.form != kPositive) {
        if (!reflects) copy<kThreads>(scratch.kept, r, team.rank, team.size), __syncthreads();
        if (!team.rank && own == 0) scratch.top.growth = 0;
        signed_lu<Warps>(a, cols, r, shared.multipliers, shared.pivots);
        if (!team.rank && own < cols && is_sign_in_doubt(a, own, shared.pivots[own])) {
          method.tally->doubts = 1;
        }
        for (int i = own; i < 2 * Warps * kCols; i += kThreads) shared.squares[i] = 0;
        team.sync();  // All have read the top rows.
        if (!reflects) load_signed<Warps>(r, scratch.kept, shared.pivots);
      }
      Vectors<T, kCols> vectors = {nullptr, nullptr, &scratch.top};
      if (finds_v && p.y.data) vectors.whole = p.v.member(member).data;
      if (finds_v) vectors.squares = (CarefulSum *)shared.squares;
      solve(team, a, x, cols, r, !ends, vectors);

      if (!ends && (pass + 1) % rule.dither_every == 0) {
        seldom::dither(team, x, cols, pass, rule.dither);
      }
      if (finds_v) {
        // A little more than half of what the Gram matrix's diagonal may have lost.
        const double slack = method.most_terms / 5 * (sizeof(T) < sizeof(W) ? 0x1p-24 : 0x1p-53);
        double *shares = (double *)(parts + team.size);
        add_squares<kCols>(team, vectors.squares, shares, cols, [&](int col, double square) {
          const W tau = scratch.tau[col] = tau_of(shared.pivots[col], square, slack);
          if (p.tau.data) p.tau.member(member)(0, col) = converted<T>(tau);
        });
        if (verdict == kLast && __ldcg(&scratch.top.growth) > method.most_growth * kGrowthUnits) {
          seldom::start_over(team, p, member, pass, scratch, shared);
        }
      }
      if (ends && !vectors.whole) {
        pass -= finds_y;
        break;
      }
      finds_y = ends;
    }
    const W *signs = method.form == kPositive ? nullptr : shared.pivots;
    store_r(team, scratch.totals[pass % 2], signs, p.packed.member(member), cols, !reflects);
    p.clear_above(member, team.rank * kThreads + own, team.size * kThreads);
    if (!team.rank && own == 0) atomicMax(&method.tally->passes, pass + 1);
  }
}
