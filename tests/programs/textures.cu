// expect: pass
texture<unsigned char, 1, cudaReadModeNormalizedFloat> bytes;
__global__ void sample(cudaTextureObject_t plane, float *out) {
  out[0] = tex2D<float>(plane, 0.25f, 0.75f);
  out[1] = tex2D<float>(plane, 0.5f, 0.25f);
  out[2] = tex2D<float>(plane, 1.25f, 9.0f);
  out[3] = tex1Dfetch(bytes, 1) + tex1Dfetch(bytes, 2);
}
int main() {
  float pixels[2][2] = {{1, 2}, {3, 4}}, *out;
  unsigned char *line;
  cudaArray_t array;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&array, &format, 2, 2);
  cudaMemcpy2DToArray(array, 0, 0, pixels, 8, 8, 2, cudaMemcpyHostToDevice);
  cudaResourceDesc resource = {cudaResourceTypeArray};
  resource.res.array.array = array;
  cudaTextureDesc how = {{cudaAddressModeWrap, cudaAddressModeClamp}, cudaFilterModeLinear};
  how.normalizedCoords = 1;
  cudaTextureObject_t plane;
  cudaCreateTextureObject(&plane, &resource, &how, nullptr);
  cudaMalloc(&line, 3), cudaMemset(line, 255, 3), cudaBindTexture(0, bytes, line, 2);
  cudaMallocManaged(&out, 16);
  sample<<<1, 1>>>(plane, out);
  cudaDeviceSynchronize();
  assert(out[0] == 3 && out[1] == 1.5f && out[2] == 3 && out[3] == 1);
}
