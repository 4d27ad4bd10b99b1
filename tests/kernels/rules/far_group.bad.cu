// expect: race
// flags: --local-size 256 --num-groups 4000000
// Only groups that are far apart collide.
__global__ void far_group(int *out) {
  unsigned g = blockIdx.x * blockDim.x + threadIdx.x;
  out[g % 1000000007u] = g;
}
