// expect: race
// flags: --local-size 32 --num-groups 1 --buffer out=128
__global__ void other_half(unsigned *out) {
  __shared__ unsigned cells[32];
  unsigned t = threadIdx.x;
  cells[t] = t;
  __syncwarp(t & 16 ? 0xffff0000 : 0xffff);
  out[t] = cells[t ^ 16];
}
