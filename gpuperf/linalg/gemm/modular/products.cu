// split_int8: the products of all planes in one launch, each reduced to a byte as it is stored.
// A block has a 128 x 256 tile: one thread feeds the ring, and two warpgroups multiply. Two blocks
// form a cluster and share their reads of B. Limited by power, as split_gemm.cu is.
#include "../bands.cuh"
#include "../ring.cuh"
#include "work.cuh"

constexpr int kMultiplyingWarps = 8, kThreads = 32 * kMultiplyingWarps + 32, kStages = 4;
constexpr unsigned kBand = 8;  // in clusters

using Cursor = RingCursor<kCluster, kStages, kRows * kSlice, kCols * kSlice>;

// A warpgroup's 64 x 256 sums, laid out as an Accumulator's. They have no sign, and 2^16 terms fit.
struct IntegerSums {
  unsigned value[128];

#define FOUR(i) "+r"(value[i]), "+r"(value[i + 1]), "+r"(value[i + 2]), "+r"(value[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define HALF(i) SIXTEEN(i), SIXTEEN(i + 16), SIXTEEN(i + 32), SIXTEEN(i + 48)
#define TEN(x)                                                                          \
  "%" #x "0,%" #x "1,%" #x "2,%" #x "3,%" #x "4,%" #x "5,%" #x "6,%" #x "7,%" #x "8,%" #x "9,"

  // Starts value = left * right^T (+ value, if `add`) over 32 of k, from two descriptors.
  __device__ void multiply(uint64_t left, uint64_t right, bool add) {
    asm volatile(
        "{ .reg .pred add; setp.ne.b32 add, %130, 0;\n"
        "wgmma.mma_async.sync.aligned.m64n256k32.s32.u8.u8 {"
        TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
        "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129, add; }"
        : HALF(0), HALF(64)
        : "l"(left), "l"(right), "r"(int(add)));
  }

  // Keeps the compiler from moving other uses of the registers across this point.
  __device__ void pin() { asm volatile("" : HALF(0), HALF(64)::"memory"); }
#undef TEN
#undef HALF
#undef SIXTEEN
#undef FOUR
};

// Calls with(plane, row, col) for each of this block's tiles. Planes run on from member to member.
template <typename T, typename F>
__device__ inline void for_own_tiles(const Work<T> &work, int moduli, F with) {
  const unsigned down = work.a.padded_lines / (kCluster * kRows);
  const unsigned across = work.b.padded_lines / kCols, tiles = down * across;
  const unsigned jobs = tiles * work.count * moduli * kParts<T>;
  for (unsigned job = blockIdx.x / kCluster; job < jobs; job += gridDim.x / kCluster) {
    const int2 place = place_in_bands(job % tiles, down, across, kBand);
    with(job / tiles, place.x * kCluster + blockIdx.x % kCluster, place.y);
  }
}

template <typename T>
__device__ inline void load_slices(const Work<T> &work, int moduli, Cursor cursor) {
  for_own_tiles(work, moduli, [&](size_t plane, int row, int col) {
    constexpr int kWords = kSlice / sizeof(uint4);  // of a line
    const size_t line_words = size_t(work.slices) * kWords;
    const uint4 *a = work.a.planes + (plane * work.a.padded_lines + row * kRows) * line_words;
    const uint4 *b = work.b.planes + (plane * work.b.padded_lines + col * kCols) * line_words;
    for (int slice = 0; slice < work.slices; ++slice, cursor.step()) {
      cursor.fill(a + slice * kRows * kWords, b + slice * kCols * kWords);
    }
  });
}

__device__ inline void multiply_tile(int slices, int warpgroup, Cursor &cursor, IntegerSums &sums) {
  Cursor before = cursor;
  sums.pin();
#pragma unroll 1
  for (int slice = 0; slice < slices; ++slice) {
    // The shuffle tells the compiler that descriptors can be worked out in uniform registers.
    const unsigned a = __shfl_sync(~0u, descriptor_offset(cursor.a()), 0);
    const unsigned b = a + kRows * kSlice / 16;
    cursor.filled().wait(cursor.parity);
    begin_multiplies();
#pragma unroll
    for (int step = 0; step < kSlice / 32; ++step) {
      sums.multiply(describe(a + warpgroup * 64 + step * 2 * kRows, kRows),
                    describe(b + step * 2 * kCols, kCols), slice || step);
    }
    commit_multiplies();
    await_multiplies<1>();
    if (slice) before.release();
    before = cursor.step();
  }
  await_multiplies<0>();
  before.release();
  sums.pin();
}

template <typename T>
__device__ inline void multiply_tiles(const Work<T> &work, const Scheme &scheme, int moduli,
                                      int warp, Cursor cursor) {
  IntegerSums sums = {};
  for_own_tiles(work, moduli, [&](unsigned plane, int row, int col) {
    const int index = plane / kParts<T> % moduli, rows = work.a.padded_lines;
    const Modulus modulus = scheme.moduli[index];
    const unsigned inverse = scheme.levels[moduli - scheme.fewest].inverses[index];
    const size_t group = (size_t(plane) * work.b.padded_lines + col * kCols) / 16 + lane_in_row();
    uint4 *to = work.products + group * rows + row * kRows + warp * 16 + lane_row();
    multiply_tile(work.slices, warp / 4, cursor, sums);
#pragma unroll
    for (int run = 0; run < kCols / 64; ++run) {
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        const auto byte = [&](int i) {
          return modulus.reduced(__dp4a(sums.value[32 * run + 2 * h + i], inverse, 0u));
        };
        const auto word = [&](int i) {
          return low_bytes(byte(i), byte(i + 1), byte(i + 4), byte(i + 5));
        };
        to[4 * run * rows + 8 * h] = {word(0), word(8), word(16), word(24)};
      }
    }
  });
}

template <typename T>
__global__ void __launch_bounds__(kThreads, 1)
    products(const __grid_constant__ Work<T> work, const __grid_constant__ Scheme scheme) {
  extern __shared__ __align__(128) char ring[];
  const Cursor cursor{unsigned(__cvta_generic_to_shared(ring))};
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  cursor.open(kMultiplyingWarps);
  const int moduli = __shfl_sync(~0u, chosen_moduli(work), 0);
  if (warp < kMultiplyingWarps) {
    multiply_tiles(work, scheme, moduli, warp, cursor);
  } else {
    if (threadIdx.x % 32 == 0) load_slices(work, moduli, cursor);
    __syncwarp();
  }
  cursor.close();
}
