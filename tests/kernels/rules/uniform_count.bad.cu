// expect: race|divergence
// flags: --local-size 64 --num-groups 1000000
// A count read from shared memory is the same for the group, unless it is being written.
__global__ void uniform_count(const int *counts) {
  __shared__ int count, row[64];
  if (threadIdx.x == 0)
    count = counts[blockIdx.x];
  for (int i = 0; i < count; i++) {
    row[threadIdx.x] = i;
    __syncthreads();
  }
}
