// expect: unknown
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x;
  cudaMallocManaged(&x, 256);
  cudaStream_t a, b;
  cudaStreamCreate(&a), cudaStreamCreate(&b);
  add<<<1, 64, 0, a>>>(x, 1);
  cudaLaunchHostFunc(a, +[](void *x) { assert(*(int *)x == 1); }, x);
  add<<<1, 64, 0, b>>>(x, 1);
}
