// expect: race
// flags: --local-size 64 --num-groups 1
// Threads that read one texel store one value.
__global__ void texture_values(cudaTextureObject_t texture, float *out) {
  out[threadIdx.x / 2] = tex1Dfetch<float>(texture, threadIdx.x);
}
