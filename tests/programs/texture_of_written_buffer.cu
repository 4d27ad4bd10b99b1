// expect: race
texture<int> same;
__global__ void shift(int *x) { x[threadIdx.x] = tex1Dfetch(same, threadIdx.x + 1) + 1; }
int main() {
  int *x;
  cudaMalloc(&x, 256);
  cudaMemset(x, 0, 256);
  cudaBindTexture(0, same, x);
  shift<<<1, 64>>>(x);
}
