// expect: divergence
// flags: --local-size 32 --num-groups 1
__global__ void never_joined() {
  if (threadIdx.x < 16)
    __syncwarp();
  __syncthreads();
}
