// run api.cu --report /dev/stdout
int main() {
  int *x, own;
  cudaMalloc(&x, sizeof own);
  cudaMemcpy(x, &own, sizeof own, cudaMemcpyDeviceToHost);
}
