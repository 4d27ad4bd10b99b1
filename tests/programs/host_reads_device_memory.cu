// expect: api
int main() {
  int *x;
  cudaMalloc(&x, 256);
  cudaMemset(x, 0, 256);
  return x[0];
}
