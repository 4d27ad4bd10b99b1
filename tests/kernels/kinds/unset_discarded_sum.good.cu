// expect: pass
// flags: --local-size 16,16 --num-groups 1,2 --assume 'n > 0 && n <= 32 && m > 0 && m < 99'
// The rows beyond `n` add up garbage, which nobody stores.
__global__ void sums(float *c, const float *a, int n, int m) {
  __shared__ float tile[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y;
  float sum = 0;
  for (int k = 0; k < m; k++) {
    if (row < n) tile[y][x] = a[(row * m + k) * 16 + x];
    __syncthreads();
    for (int i = 0; i < 16; i++) sum += tile[y][i];
    __syncthreads();
  }
  if (row < n) c[row * 16 + x] = sum;
}
