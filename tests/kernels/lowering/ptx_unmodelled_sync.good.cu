// expect: pass
// flags: --local-size 64 --num-groups 1
// Each instruction is reached by the lanes that it needs.
__global__ void enough_lanes(unsigned *x) {
  unsigned v = x[threadIdx.x];
  if (threadIdx.x < 32) asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(v));
  if (threadIdx.x < 16) asm volatile("match.all.sync.b32 %0, %0, 0xffff;" : "+r"(v));
  __syncthreads();
  x[threadIdx.x] = v;
}
