// expect: race
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x;
  cudaMallocManaged(&x, 256);
  add<<<1, 64>>>(x, 1);
  assert(fwrite(x, 4, 64, tmpfile()) == 64);
}
