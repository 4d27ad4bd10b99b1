// run deadlock.cu --local-size 64 --num-groups 1 --arch sm_90
__global__ void meet() {
  __shared__ unsigned long full;
  unsigned at = __cvta_generic_to_shared(&full);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(at));
  __syncthreads();
  if (threadIdx.x < 32) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at));
  else asm volatile("{ .reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra L; }" ::"r"(at));
}
