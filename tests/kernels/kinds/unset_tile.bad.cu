// expect: uninitialized
// flags: --local-size 16,16 --num-groups 2,2 --assume 'n > 0 && n <= 32'
__global__ void product(float *c, const float *a, int n) {
  __shared__ float tile[16][17];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, col = blockIdx.x * 16 + x;
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    if (row < n && k + x < n) tile[y][x] = a[row * n + k + x];
    __syncthreads();
    for (int i = 0; i < 16; i++) sum += tile[y][i];
    __syncthreads();
  }
  if (row < n && col < n) c[row * n + col] = sum;
}
