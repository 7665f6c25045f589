// C = A * B in bfloat16 on Hopper. One warp fetches slices of A and B by TMA into a ring of
// stages, and two warpgroups multiply them with wgmma, each into 128 x 128 of a 256 x 128 tile.
// A and B are contiguous along K. TMA fills what lies outside them with zeros.
#include <cuda.h>
#include <cuda_bf16.h>

constexpr int kRows = 256, kColumns = 128, kDepth = 64, kStages = 4;
constexpr unsigned kRowBytes = kDepth * 2, kStageBytes = (kRows + kColumns) * kRowBytes;

__device__ unsigned shared_address(const void *p) { return __cvta_generic_to_shared(p); }

__device__ void await(unsigned barrier, unsigned parity) {
  for (unsigned done = 0; !done;)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
                 "  selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(barrier), "r"(parity) : "memory");
}

__device__ void fetch(unsigned to, const CUtensorMap &map, int depth, int row, unsigned barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1, {%2, %3}], [%4];"
               :: "r"(to), "l"(&map), "r"(depth), "r"(row), "r"(barrier) : "memory");
}

// Rows of 128 bytes, swizzled, in groups of eight that lie 1024 bytes apart.
__device__ uint64_t matrix_at(unsigned address) {
  return (address & 0x3FFFF) >> 4 | 1ull << 16 | (1024ull >> 4) << 32 | 1ull << 62;
}

#define FOUR(i) "+f"(sum[i]), "+f"(sum[i + 1]), "+f"(sum[i + 2]), "+f"(sum[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)

// Starts adding a 64 x 16 times a 16 x 128 matrix to the warpgroup's sums.
__device__ void multiply(float (&sum)[64], unsigned a, unsigned b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {"
               "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,"
               "%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,"
               "%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,"
               "%62,%63}, %64, %65, 1, 1, 1, 0, 0;"
               : SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)
               : "l"(matrix_at(a)), "l"(matrix_at(b)));
}

__global__ void __launch_bounds__(288)
    hopper_bf16(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                __nv_bfloat16 *c, int m, int n, int k) {
  extern __shared__ char room[];
  __shared__ uint64_t barriers[2][kStages];
  const unsigned ring = (shared_address(room) + 1023) & ~1023u;
  const unsigned filled = shared_address(barriers[0]), emptied = shared_address(barriers[1]);
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, slices = (k + kDepth - 1) / kDepth;
  const int top = blockIdx.x * kRows, left = blockIdx.y * kColumns;

  if (threadIdx.x < kStages) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(filled + 8 * threadIdx.x));
    asm volatile("mbarrier.init.shared.b64 [%0], 8;" :: "r"(emptied + 8 * threadIdx.x));
    asm volatile("fence.proxy.async;");
  }
  __syncthreads();

  if (warp == 8) {
    for (int slice = 0; lane == 0 && slice < slices; ++slice) {
      const unsigned stage = slice % kStages, at = ring + stage * kStageBytes;
      if (slice >= kStages) await(emptied + 8 * stage, (slice / kStages - 1) & 1);
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                   :: "r"(filled + 8 * stage), "r"(kStageBytes) : "memory");
      fetch(at, a, slice * kDepth, top, filled + 8 * stage);
      fetch(at + kRows * kRowBytes, b, slice * kDepth, left, filled + 8 * stage);
    }
    return;
  }

  float sums[2][64] = {};
  for (int slice = 0; slice < slices; ++slice) {
    const unsigned stage = slice % kStages, at = ring + stage * kStageBytes;
    await(filled + 8 * stage, (slice / kStages) & 1);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const unsigned row = warp / 4 * 128 + i % 2 * 64, along = i / 2 * 32;
      multiply(sums[i % 2], at + row * kRowBytes + along, at + kRows * kRowBytes + along);
    }
    // This slice's products go on running, while the stage before goes back to the fetching warp.
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
    if (slice && lane == 0)
      asm volatile("mbarrier.arrive.shared.b64 _, [%0];"
                   :: "r"(emptied + 8 * ((slice - 1) % kStages)) : "memory");
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");

#pragma unroll
  for (int i = 0; i < 128; i += 2) {
    float *pair = &sums[i / 64][i % 64];
    asm volatile("" : "+f"(pair[0]), "+f"(pair[1]));  // Not to be read before that wait.
    const int row = top + warp / 4 * 128 + i / 64 * 64 + warp % 4 * 16 + i % 4 * 4 + lane / 4;
    const int column = left + i % 64 / 4 * 8 + lane % 4 * 2;
    if (row < m && column < n)
      *(__nv_bfloat162 *)&c[(size_t)row * n + column] = __floats2bfloat162_rn(pair[0], pair[1]);
  }
}
