// expect: pass
// flags: --local-size 16 --num-groups 1
// The vector arithmetic of NVIDIA's samples, a texture reference, and a `size_t` of one's own.
typedef unsigned int size_t;
texture<float4, 2> colours;
__global__ void sample_helpers(float *out, size_t row) {
  float4 colour = tex2D(colours, threadIdx.x, row);
  out[threadIdx.x] = dot(colour * 2.0f, normalize(colour));
}
