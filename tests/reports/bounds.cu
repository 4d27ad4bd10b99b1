// verify bounds.cu
__global__ void clear(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 0; }
int main() {
  float *x;
  cudaMalloc(&x, 100 * sizeof(float));
  clear<<<2, 64>>>(x);
}
