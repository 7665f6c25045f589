// Multiplies each element by 1 or 1 +- 2^-52, as a hash of its index says.
#include "../scramble.cuh"
#include "handover.cuh"

template <typename T>
__global__ void __launch_bounds__(256) dither(T *x, long long count) {
  for (long long index = blockIdx.x * 256 + threadIdx.x; index < count; index += gridDim.x * 256) {
    const double factor = 1 + (int(scrambled(index) % 3) - 1) * 0x1p-52;
    x[index] = times(narrowed<T>({factor, 0}), x[index]);
  }
}
