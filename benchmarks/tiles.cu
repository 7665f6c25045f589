// C = A * B, row-major, in whole tiles: a block computes BM x BN, and a thread TM x TN of that.
template <int BM, int BN, int BK, int TM, int TN>
__global__ void __launch_bounds__(BM / TM * (BN / TN))
    tiles(const float *a, const float *b, float *c, int n, int k) {
  constexpr int kAcross = BN / TN, kThreads = BM / TM * kAcross;
  __shared__ float a_slice[BK][BM + 4], b_slice[BK][BN];
  const int top = threadIdx.x / kAcross * TM, left = threadIdx.x % kAcross;
  a += blockIdx.y * BM * k, b += blockIdx.x * BN;
  c += (blockIdx.y * BM + top) * n + blockIdx.x * BN + left;

  float sums[TM][TN] = {};
  for (int first = 0; first < k; first += BK) {
    for (int i = threadIdx.x; i < BM * BK; i += kThreads)
      a_slice[i % BK][i / BK] = a[i / BK * k + first + i % BK];
    for (int i = threadIdx.x; i < BK * BN; i += kThreads)
      b_slice[i / BN][i % BN] = b[(first + i / BN) * n + i % BN];
    __syncthreads();
#pragma unroll
    for (int p = 0; p < BK; ++p)
#pragma unroll
      for (int i = 0; i < TM * TN; ++i)
        sums[i / TN][i % TN] += a_slice[p][top + i / TN] * b_slice[p][left + i % TN * kAcross];
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < TM * TN; ++i) c[i / TN * n + i % TN * kAcross] = sums[i / TN][i % TN];
}
