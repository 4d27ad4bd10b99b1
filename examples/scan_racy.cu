// scan.cu without the barrier between the read and the write of each step.
__global__ void scan(const int *in, int *out) {
  __shared__ int sums[256];
  unsigned t = threadIdx.x;
  sums[t] = in[blockIdx.x * blockDim.x + t];
  __syncthreads();
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    int left = t >= step ? sums[t - step] : 0;
    sums[t] += left;
    __syncthreads();
  }
  out[blockIdx.x * blockDim.x + t] = sums[t];
}
