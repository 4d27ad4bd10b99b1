// expect: bounds
// A launch that is repeated need not run again, unless what it reads has changed.
__global__ void gather(int *out, const int *at) {
  int sum = 0;
  for (int i = 0; i < 200; i++) sum += i * at[0];
  out[threadIdx.x + at[0]] = sum;
}
int main() {
  int *out, *at, got;
  cudaMalloc(&out, 257 * 4), cudaMalloc(&at, 4);
  for (int round = 0; round < 30; round++) {
    int shift = round < 29 ? round % 2 : 2;
    cudaMemcpy(at, &shift, 4, cudaMemcpyHostToDevice);
    cudaMemset(out, 0, 257 * 4);
    gather<<<1, 256>>>(out, at);
    cudaMemcpy(&got, out + 9, 4, cudaMemcpyDeviceToHost);
    if (got != 19900 * shift) abort();
  }
}
