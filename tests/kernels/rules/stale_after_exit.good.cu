// expect: pass
// flags: --local-size 32 --num-groups 1000000
// What an exiting thread writes is seen after the barrier, wherever it stands in the source.
__global__ void stale_after_exit(int *cells, int *spare) {
  int *row = cells + 32 * blockIdx.x, before = row[0];
  __syncthreads();
  if (threadIdx.x != 0) {
    __syncthreads();
    spare[32 * blockIdx.x + threadIdx.x] = 0;
    assert(row[0] == before);
  } else {
    spare[32 * blockIdx.x] = before ^ 1;
  }
}
