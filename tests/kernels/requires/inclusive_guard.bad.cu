// expect: unknown (padding)
// flags:
// The grid is for n threads, and the guard for n + 1.
__global__ void clear(int *starts, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n) starts[i] = 0;
}
void launch(int *starts, int n) { clear<<<(n + 255) / 256, 256>>>(starts, n); }
