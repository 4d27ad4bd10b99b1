// expect: pass
// flags:
// A table of 256 entries is for every byte, so its indices are not required to be in range.
__global__ void count(const unsigned char *text) {
  __shared__ int bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[text[threadIdx.x]], 1);
}
void launch(const unsigned char *text) { count<<<1, 256>>>(text); }
