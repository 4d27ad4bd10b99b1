// verify launch.cu
__global__ void clear(int *x) { x[threadIdx.x] = 0; }

int main() {
  int *x;
  cudaMalloc(&x, 2048 * sizeof(int));
  clear<<<1, 2048>>>(x);
}
