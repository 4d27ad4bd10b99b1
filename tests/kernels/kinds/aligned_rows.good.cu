// expect: pass
// flags: --local-size 64 --num-groups 2 --assume 'pitch > 0 && pitch < 1000 && pitch % 4 == 0'
__global__ void firsts(float *out, const float *in, int pitch) {
  int i = blockIdx.x * 64 + threadIdx.x;
  float4 v = *(const float4 *)(in + i * pitch);
  out[i] = v.x + v.w;
}
