// expect: divergence
// flags: --local-size 8 --num-groups 1 --strict
__global__ void early_exit_strict() {
  if (threadIdx.x >= 4)
    return;
  __syncthreads();
}
