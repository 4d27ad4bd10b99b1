// verify race.cu
__global__ void mirror(int *x) {
  __shared__ int tile[64];
  tile[threadIdx.x] = x[threadIdx.x];
  x[threadIdx.x] = tile[63 - threadIdx.x];
}
void launch(int *x) { mirror<<<1, 64>>>(x); }
