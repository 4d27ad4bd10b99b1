// expect: divergence
// flags: --local-size 32 --num-groups 1
// The lanes must be at the same `.aligned` instruction, and not just at one of its kind.
__global__ void apart(unsigned *x) {
  unsigned v = x[threadIdx.x];
  if (threadIdx.x < 16) asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(v));
  else asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(v));
  x[threadIdx.x] = v;
}
