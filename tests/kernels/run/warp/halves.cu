// expect: pass
// flags: --local-size 64 --num-groups 1
// Each half of a warp synchronises on its own, and lanes meet from two places.
__global__ void halves() {
  __shared__ unsigned cells[64];
  unsigned t = threadIdx.x, mask = t & 16 ? 0xffff0000 : 0xffff;
  cells[t] = t;
  if (t & 1)
    __syncwarp(mask);
  else
    __syncwarp(mask);
  assert(cells[t ^ 15] == (t ^ 15));
}
