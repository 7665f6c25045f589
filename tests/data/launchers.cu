// Host functions of the shapes that people write.
#include <cublas_v2.h>

#include <vector>

namespace theirs {

cublasHandle_t handle;

// Fails if it is shown any values.
bool prepare(int m, int n, int k, float alpha, const float *a, const float *b, float beta, float *c) {
  return !(a || b || c) && cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS;
}

template <typename Size>
cublasStatus_t by_blas(Size m, Size n, Size k, float alpha, float *a, float *b, float beta, float *c) {
  return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &alpha, a, m, b, k, &beta, c, m);
}

}  // namespace theirs

__global__ void member(int k, double alpha, const double *a, int lda, size_t stride_a,
                       const double *b, int ldb, size_t stride_b, double beta, double *c, int ldc,
                       size_t stride_c) {
  double sum = 0, &out = c[blockIdx.z * stride_c + blockIdx.y * ldc + blockIdx.x];
  for (int i = 0; i < k; ++i)
    sum += a[blockIdx.z * stride_a + i * lda + blockIdx.x] * b[blockIdx.z * stride_b + blockIdx.y * ldb + i];
  out = alpha * sum + (beta ? beta * out : 0);
}

extern "C" int gpuperf_batched_gemm(int m, int n, int k, double alpha, const double *a, int lda,
                                    int stride_a, const double *b, int ldb, int stride_b,
                                    double beta, double *c, int ldc, int stride_c, int batch,
                                    cudaStream_t stream) {
  member<<<dim3(m, n, batch), 1, 0, stream>>>(k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c,
                                              ldc, stride_c);
  return 0;
}

void too_many_threads(double *c) { member<<<1, 4096>>>(0, 0, c, 0, 0, c, 0, 0, 0, c, 0, 0); }

int main() { return std::vector<int>(1).size(); }
