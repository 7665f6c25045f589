// On Hopper, the warpgroups of a block can trade registers. All of a warpgroup must call these.
#pragma once

template <int Kept>
__device__ inline void give_up_registers() {
#if __CUDA_ARCH__ == 900
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Kept));
#endif
}

template <int Total>
__device__ inline void take_registers() {
#if __CUDA_ARCH__ == 900
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Total));
#endif
}
