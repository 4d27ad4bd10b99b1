// expect: pass
// flags: --local-size 128
// A block's counter starts at zero, and each of its threads adds at most one.
__global__ void gather(const int *in, int *counts) {
  __shared__ int count, kept[128];
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  int value = in[blockIdx.x * 128 + threadIdx.x];
  if (value >= 0) kept[atomicAdd(&count, 1)] = value;
  __syncthreads();
  if (threadIdx.x == 0) counts[blockIdx.x] = count;
}
