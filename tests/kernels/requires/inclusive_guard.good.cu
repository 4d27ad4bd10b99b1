// expect: pass
// flags:
// A grid for n + 1 threads needs n + 1 elements.
__global__ void clear(int *starts, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n) starts[i] = 0;
}
void launch(int *starts, int n) { clear<<<(n + 256) / 256, 256>>>(starts, n); }
