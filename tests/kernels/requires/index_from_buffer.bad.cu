// expect: bounds
// An index from an open buffer is required to be in range, unless the kernel bounds it itself.
__global__ void gather(float *out, const unsigned *ids) {
  __shared__ float table[100];
  for (int i = threadIdx.x; i < 100; i += blockDim.x) table[i] = i;
  __syncthreads();
  unsigned id = ids[threadIdx.x];
  if (id <= 100) out[blockIdx.x * blockDim.x + threadIdx.x] = table[id];
}
