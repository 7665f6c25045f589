// The pre-pass of fp16x3: scales and splits A and B in one launch.
// A line's scale needs its largest element, so a cluster takes a strip of 32 lines over all of
// k, and its blocks keep their shares in shared memory while they agree on the scales. Only
// what does not fit there is read twice. Limited by memory bandwidth.
#include "../async_copy.cuh"
#include "hopper.cuh"
#include "operands.cuh"
#include "split_format.cuh"

constexpr int kStrip = 32, kThreads = 256, kMostBlocks = 8;

struct Shared {
  unsigned largest[kStrip], largest_of_block[kMostBlocks][kStrip];  // bits of magnitudes
  unsigned lost[kStrip], small[kStrip];
};

// A thread's part of one chunk: eight neighbours in one line.
struct alignas(16) Group {
  float value[8];
};

// Chunks of a strip in shared memory, lying as they do in the factor. A complex product is the
// real one of twice the depth in which each line of A is Doubled: (re, -im) gives the real part
// of its row of C, and (im, re) the imaginary part. Its Factor counts `ld` and `k` in floats.
template <bool AlongK, int Parts, bool Conjugate, bool Doubled>
struct Store {
  static constexpr int kCopies = Doubled ? 2 : 1, kLines = kStrip / kCopies;
  static constexpr int kRun = AlongK ? kChunk : kLines * Parts, kRuns = kChunk * kLines / kRun;
  // The padding puts the 16 bytes that eight lanes read of eight lines in different banks.
  static constexpr int kPitch = AlongK ? kRun + 4 : kRun, kFloats = kRuns * kPitch;

  const Factor &factor;
  const int first_line;
  float *chunks;

  template <int Width>
  __device__ void copy(int chunk, int count) const {
    constexpr int kRunsAtOnce = kThreads * Width / kRun;
    const int own_run = threadIdx.x * Width / kRun, own_offset = threadIdx.x * Width % kRun;
    const int run = own_run + (AlongK ? first_line : chunk * kRuns);
    const int offset = own_offset + (AlongK ? chunk * kChunk : first_line * Parts);
    int runs_left = (AlongK ? factor.lines : factor.k / Parts) - run;
    int floats_left = (AlongK ? factor.k : factor.lines * Parts) - offset;
    const float *source = factor.data + run * factor.ld + offset;
    unsigned target = __cvta_generic_to_shared(chunks + own_run * kPitch + own_offset);
#pragma unroll 1
    for (int slot = 0; slot < count; ++slot, target += 4 * kFloats) {
      const int bytes = 4 * max(0, min(Width, floats_left));
#pragma unroll
      for (int i = 0; i < kRuns; i += kRunsAtOnce) {
        const int present = i < runs_left ? bytes : 0;
        copy_or_zero_async<4 * Width>(target + 4 * i * kPitch,
                                      present ? source + i * factor.ld : factor.data, present);
      }
      source += AlongK ? kChunk : kRuns * factor.ld;
      AlongK ? floats_left -= kChunk : runs_left -= kRuns;
    }
  }

  __device__ void load(int chunk, int count) const {
    __syncthreads();
    if (((size_t)factor.data / sizeof(float) | factor.ld) % 4 == 0) {
      copy<4>(chunk, count);
    } else {
      copy<Parts>(chunk, count);
    }
    commit_copies();
    await_copies<0>();
    __syncthreads();
  }

  // A lane has a line of the strip, and a warp one of the chunk's eight groups.
  __device__ Group read(int slot) const {
    struct alignas(4 * Parts) Element {
      float part[Parts];
    };
    const int line = threadIdx.x % 32 / kCopies, depth = threadIdx.x / 32 * 8;
    const float *chunk = chunks + slot * kFloats;
    Group g;
    if (AlongK) {
      g = *(const Group *)(chunk + line * kPitch + depth);
    } else {
#pragma unroll
      for (int i = 0; i < 8; i += Parts) {
        const Element x = ((const Element *)(chunk + (depth + i) / Parts * kPitch))[line];
        g.value[i] = x.part[0], g.value[i + Parts - 1] = x.part[Parts - 1];
      }
    }
#pragma unroll
    for (int i = 0; Parts == 2 && i < 8; i += 2) {
      const float re = g.value[i], im = Conjugate ? -g.value[i + 1] : g.value[i + 1];
      const bool swapped = Doubled && threadIdx.x % 2;
      g.value[i] = swapped ? im : re, g.value[i + 1] = swapped ? re : Doubled ? -im : im;
    }
    return g;
  }
};

struct Splitter {
  float inverse_root;
  unsigned lost = 0, small = 0;

  __device__ void write(const Group &g, Panel &panel, int group, int seat) {
    float x[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      x[i] = g.value[i] * inverse_root * inverse_root;
      small += fabsf(x[i]) < kSmall;
      lost += fabsf(x[i]) < kLeastHeld && g.value[i] != 0.0f;
    }
    const auto [high, low] = Halves::of(x);
    panel.high[group][seat] = {high[0], high[1], high[2], high[3]};
    panel.low[group][seat] = {low[0], low[1], low[2], low[3]};
  }
};

// The largest of every thread's `mine` for line `member`, over the cluster. NaN is largest.
__device__ inline unsigned agree_on_largest(Shared &shared, int member, float mine) {
  atomicMax(&shared.largest[member], __float_as_uint(mine) & 0x7fffffff);
  __syncthreads();
  cluster_wait();  // All blocks have started, so their memory can be written.
  const unsigned lane = threadIdx.x % kStrip, peer = threadIdx.x / kStrip;
  if (peer < cluster_size()) {
    const unsigned own = __cvta_generic_to_shared(&shared.largest_of_block[cluster_rank()][lane]);
    asm volatile("st.shared::cluster.u32 [%0], %1;" ::"r"(in_block(own, peer)),
                 "r"(shared.largest[lane])
                 : "memory");
  }
  cluster_arrive();
  cluster_wait();
  unsigned largest = 0;
  for (int block = 0; block < cluster_size(); ++block) {
    largest = max(largest, shared.largest_of_block[block][member]);
  }
  return largest;
}

template <typename Reader>
__device__ inline void split_strip(Shared &shared, const Factor &factor, const SplitFactor &out,
                                   int strip, int room, unsigned *lost, unsigned *small) {
  extern __shared__ Group storage[];
  const Reader store{factor, strip * Reader::kLines, storage->value};
  room *= Reader::kCopies;
  const int member = threadIdx.x % 32, line = strip * kStrip + member, warp = threadIdx.x / 32;
  const int chunks = (factor.k - 1) / kChunk + 1;
  const int begin = chunks * cluster_rank() / cluster_size();
  const int end = chunks * (cluster_rank() + 1) / cluster_size();

  // Backwards, so that the chunks still there at the end are the first ones needed.
  float mine = 0.0f;
  for (int chunk = end - 1 - (end - 1 - begin) % room; chunk >= begin; chunk -= room) {
    const int count = min(room, end - chunk);
    store.load(chunk, count);
    for (int slot = 0; slot < count; ++slot) {
#pragma unroll
      for (float x : store.read(slot).value) {
        asm("max.NaN.f32 %0, %0, %1;" : "+f"(mine) : "f"(fabsf(x)));
      }
    }
  }
  const float largest = __uint_as_float(agree_on_largest(shared, member, mine));

  const bool usable = largest > 0.0f && largest <= FLT_MAX;
  const int root_exponent = usable ? (ilogbf(largest) - 13) >> 1 : 0;
  if (cluster_rank() == 0 && warp == 0) out.roots[line] = power_of_two(root_exponent);
  Splitter splitter{power_of_two(-root_exponent)};
  Panel *panels = out.panels + (size_t)(line / kTile) * chunks * 2 + warp / 4;
  for (int chunk = begin; chunk < end; chunk += room) {
    const int count = min(room, end - chunk);
    if (chunk > begin) store.load(chunk, count);
#pragma unroll 1
    for (int slot = 0; slot < count; ++slot) {
      splitter.write(store.read(slot), panels[2 * (chunk + slot)], warp % 4, seat_of(line % kTile));
    }
  }

  // A line of zeros is exact whatever it meets, so it is left out.
  if (usable) {
    if (splitter.lost) atomicAdd(&shared.lost[member], splitter.lost);
    if (splitter.small) atomicAdd(&shared.small[member], splitter.small);
  } else if (largest != 0.0f) {
    atomicMax(lost, kHopeless);
  }
  __syncthreads();
  if (threadIdx.x < kStrip) {
    // A bound that needs no exchange: as if every block had found what the worst one did.
    const unsigned most_lost = __reduce_max_sync(~0u, shared.lost[threadIdx.x]);
    const unsigned padding = max(end * kChunk - factor.k, 0);
    const unsigned most_small =
        __reduce_max_sync(~0u, max(shared.small[threadIdx.x], padding)) - padding;
    if (threadIdx.x == 0 && most_lost) atomicMax(lost, most_lost * cluster_size());
    if (threadIdx.x == 0 && most_small) atomicMax(small, most_small * cluster_size());
  }
}

// Shared memory has `room` for this many chunks. No block may be without a chunk.
template <typename StoreA, typename StoreB>
__global__ void __launch_bounds__(kThreads)
    split(const __grid_constant__ Factor a, const __grid_constant__ Factor b,
          const __grid_constant__ SplitFactor split_a, const __grid_constant__ SplitFactor split_b,
          Census *census, int room) {
  __shared__ Shared shared;
  let_next_kernel_start();
  cluster_arrive_relaxed();
  if (threadIdx.x < kStrip) {
    shared.largest[threadIdx.x] = shared.lost[threadIdx.x] = shared.small[threadIdx.x] = 0;
  }
  const int strip = blockIdx.x / cluster_size();
  const int strips_of_a = ((a.lines * StoreA::kCopies - 1) / kTile + 1) * (kTile / kStrip);
  if (strip < strips_of_a) {
    split_strip<StoreA>(shared, a, split_a, strip, room, census->lost, census->small);
  } else {
    split_strip<StoreB>(shared, b, split_b, strip - strips_of_a, room, census->lost + 1,
                        census->small + 1);
  }
}
