// expect: pass
// flags: --local-size 32 --num-groups 1000000
// Every lane that a mask names must take part; a ballot names just those that do.
__global__ void shuffle_mask(float *data) {
  float v = data[blockIdx.x * 32 + threadIdx.x];
  unsigned mask = __ballot_sync(~0u, v > 0.0f);
  if (v > 0.0f)
    v += __shfl_sync(mask, v, __ffs(mask) - 1);
  __syncthreads();
  data[blockIdx.x * 32 + threadIdx.x] = v;
}
