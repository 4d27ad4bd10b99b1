// expect: race
// The first access is harmless, and on the same page.
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x;
  cudaMallocManaged(&x, 256);
  add<<<1, 32>>>(x + 1, 1);
  volatile int *seen = x;
  printf("%d\n", seen[0] ? 0 : seen[1]);
}
