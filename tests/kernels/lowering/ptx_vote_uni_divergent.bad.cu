// expect: divergence
// flags: --local-size 32 --num-groups 1
// The result has no model, but the instruction still needs its lanes.
__global__ void half_a_warp(unsigned *x) {
  unsigned v = x[threadIdx.x];
  if (threadIdx.x < 16)
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %0, 0; vote.sync.uni.pred p, p, -1; }" : "+r"(v));
  __syncthreads();
  x[threadIdx.x] = v;
}
