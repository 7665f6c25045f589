// split_int8's guard: one pass over A and B finds each line's norm, and how many moduli keep the
// product as accurate as FP64. docs/split-int8.md has the proof. Memory limits it.
//
// The geometric means of two lines bound their sum of |a||b| from below. Logarithms are in bits,
// and each is rounded in the direction that asks for more moduli.
#include "work.cuh"

constexpr int kThreads = 512, kStrip = 32;  // A block has a strip of lines.
constexpr int kPhases = kThreads / kStrip;
// With a norm outside 2^-440 to 2^440, a square or a scale could leave FP64's range.
constexpr double kLeastSquare = 0x1p-880, kMostSquare = 0x1p880;

// The high word of a positive double is its logarithm in fixed point, but up to 0.09 too small.
constexpr int kLogUnit = 1 << 20, kLeastNormal = kLogUnit;

struct Tally {
  double squares, lesser_squares;  // of each element, and of its smaller part
  long long logs;                  // of the squares that are not zero
  int largest, zeros;
  int used_parts;  // a bit for the real part, and one for the imaginary part

  __device__ void add(double x) { add(x * x, 0, x != 0); }
  __device__ void add(complex z) {
    const double real = z.x * z.x, imaginary = z.y * z.y;
    add(real + imaginary, real < imaginary ? real : imaginary, (z.x != 0) | (z.y != 0) << 1);
  }

  __device__ void add(double square, double lesser_square, int parts) {
    const int log = __double2hiint(square);
    const bool is_lost = log < kLeastNormal;  // It may as well be zero.
    join({square, lesser_square, is_lost ? 0 : log, log, is_lost, parts});
  }

  __device__ void join(const Tally &other) {
    squares += other.squares, lesser_squares += other.lesser_squares, logs += other.logs;
    largest = max(largest, other.largest), zeros += other.zeros, used_parts |= other.used_parts;
  }
};

// The two parts of a complex line share its scale. If one part dwarfs the other in both factors,
// then it does in C, and there FP64 keeps digits of the smaller part that this would lose.
enum Balance { kBalanced, kOnePart, kFaintPart };
constexpr double kFaint = 0x1p-6;  // of the squares

// The most of any line of a factor, but for lines of zeros. Floats here order as their bits do.
struct Worst {
  int spread;  // how far the norm is above the geometric mean, with zeros counted as the largest
  int depth;   // how far the largest element is above that mean
  int zeros, balance;
};

// Zero before and after each launch.
struct Census {
  Worst a, b;
  unsigned arrivals;
};

__device__ inline Worst worst_of(const Tally &line, int k) {
  if (!line.used_parts) return {};
  if (!(line.squares > kLeastSquare && line.squares < kMostSquare)) {
    return {__float_as_int(INFINITY)};
  }
  const double top = double(line.largest) / kLogUnit;
  const double depth = (top * (k - line.zeros) - double(line.logs) / kLogUnit) / (2 * k);
  const double spread = (log2(line.squares) + 1023 - top) / 2 + depth;
  const bool is_faint = line.lesser_squares < kFaint * line.squares;
  return {__float_as_int(__double2float_ru(max(spread, 0.0))),
          __float_as_int(__double2float_ru(max(depth, 0.0))), line.zeros,
          line.used_parts != 3 ? kOnePart : is_faint ? kFaintPart : kBalanced};
}

__device__ inline int moduli_needed(const Worst &a, const Worst &b, int k, const Scheme &scheme) {
  const int terms = k - a.zeros - b.zeros;  // the fewest, in any sum, that are not zero
  if (terms <= 0 || a.balance + b.balance > 2 * kOnePart) return 0;
  const auto both = [](int x, int y) { return double(__int_as_float(x)) + __int_as_float(y); };
  const double loss =
      both(a.spread, b.spread) + both(a.depth, b.depth) * (k - terms) / terms - log2(double(terms));
  for (int level = 0; level < kLevels; ++level) {
    if (loss <= scheme.levels[level].most_loss) return scheme.fewest + level;
  }
  return 0;
}

template <typename T>
__device__ inline Tally tally_phase(const Factor<T> &factor, int member, int line, int phase,
                                    int k) {
  constexpr int kAtOnce = 8 / kParts<T>;
  const long long step = kPhases * factor.k_step();
  const T *next = factor.members[member] + line * factor.line_step() + phase * factor.k_step();
  Tally tally = {};
  int left = (k - phase + kPhases - 1) / kPhases;
  for (; left >= kAtOnce; left -= kAtOnce) {
    T held[kAtOnce];
#pragma unroll
    for (T &x : held) x = __ldg(next), next += step;
#pragma unroll
    for (const T &x : held) tally.add(x);
  }
  for (; left > 0; --left, next += step) tally.add(__ldg(next));
  return tally;
}

template <typename T>
__global__ void __launch_bounds__(kThreads, 2)
    survey(const __grid_constant__ Work<T> work, const __grid_constant__ Scheme scheme,
           Census *census) {
  let_next_kernel_start();
  const int strips_of_a = work.a.padded_lines / kStrip;
  const int strips = strips_of_a + work.b.padded_lines / kStrip;
  const int member = blockIdx.x / strips, strip = blockIdx.x % strips;
  const bool is_a = strip < strips_of_a;
  const Factor<T> &factor = is_a ? work.a : work.b;
  const int first = (is_a ? strip : strip - strips_of_a) * kStrip;

  __shared__ Tally tallies[kPhases][kStrip];
  const int seat = factor.along_k ? threadIdx.x / kPhases : threadIdx.x % kStrip;
  const int phase = factor.along_k ? threadIdx.x % kPhases : threadIdx.x / kStrip;
  const int terms = first + seat < factor.lines ? work.k : 0;
  tallies[phase][seat] = tally_phase(factor, member, first + seat, phase, terms);
  __syncthreads();
  if (threadIdx.x >= kStrip) return;

  Tally line = {};
#pragma unroll 2
  for (const auto &each : tallies) line.join(each[threadIdx.x]);
  factor.inverse_norms[(size_t)member * factor.padded_lines + first + threadIdx.x] =
      line.used_parts ? rsqrt(line.squares) : 1;
  const Worst own = worst_of(line, work.k);
  const Worst found = {__reduce_max_sync(~0u, own.spread), __reduce_max_sync(~0u, own.depth),
                       __reduce_max_sync(~0u, own.zeros), __reduce_max_sync(~0u, own.balance)};
  if (threadIdx.x) return;

  Worst &worst = is_a ? census->a : census->b;
  atomicMax(&worst.spread, found.spread), atomicMax(&worst.depth, found.depth);
  atomicMax(&worst.zeros, found.zeros), atomicMax(&worst.balance, found.balance);
  __threadfence();
  if (atomicInc(&census->arrivals, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  const auto taken = [](Worst &x) -> Worst {
    return {atomicExch(&x.spread, 0), atomicExch(&x.depth, 0), atomicExch(&x.zeros, 0),
            atomicExch(&x.balance, 0)};
  };
  *work.moduli = moduli_needed(taken(census->a), taken(census->b), work.k, scheme);
}
