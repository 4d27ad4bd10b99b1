// expect: pass
// flags: --local-size '*' --num-groups 2 --assume 'blockDim.x % 32 == 0 && blockDim.x < 1024'
__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(0xffffffff, v, d);
  return v;
}
__global__ void total(float *out, const float *in) {
  __shared__ float sums[32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  float v = warp_sum(in[blockIdx.x * blockDim.x + threadIdx.x]);
  if (lane == 0) sums[warp] = v;
  __syncthreads();
  v = warp_sum(lane < blockDim.x / 32 ? sums[lane] : 0);
  if (threadIdx.x == 0) out[blockIdx.x] = v;
}
