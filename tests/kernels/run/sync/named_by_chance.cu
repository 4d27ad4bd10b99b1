// expect: unknown (unmodelled)
// flags: --local-size 128 --num-groups 1 --buffer out=512
// Any two of the four warps may meet, so a run in which neighbours do says nothing.
__global__ void named_by_chance(int *out) {
  __shared__ int cells[128];
  cells[threadIdx.x] = threadIdx.x;
  asm volatile("bar.sync 1, 64;");
  out[threadIdx.x] = cells[threadIdx.x ^ 32];
}
