// expect: pass
// flags: --local-size 64 --num-groups 2
__global__ void turn(float *out, const float *in) {
  __shared__ float tile[8][8];
  int x = threadIdx.x % 8, y = threadIdx.x / 8;
  if (y < 8) tile[y][x ^ y] = in[threadIdx.x];
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = tile[x][y];
}
