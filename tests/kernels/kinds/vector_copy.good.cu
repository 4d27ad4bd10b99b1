// expect: pass
// flags: --local-size 32 --num-groups 1
__global__ void shift(const float *in, float4 *out) {
  __shared__ float tile[128];
  reinterpret_cast<float4 *>(tile)[threadIdx.x] = reinterpret_cast<const float4 *>(in + 4)[threadIdx.x];
  out[threadIdx.x] = reinterpret_cast<float4 *>(tile)[threadIdx.x];
}
