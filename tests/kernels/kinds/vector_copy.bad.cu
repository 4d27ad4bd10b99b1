// expect: misaligned
// flags: --local-size 32 --num-groups 1
// The vector goes from memory to memory, through no variable.
__global__ void shift(const float *in, float4 *out) {
  out[threadIdx.x] = reinterpret_cast<const float4 *>(in + 1)[threadIdx.x];
}
