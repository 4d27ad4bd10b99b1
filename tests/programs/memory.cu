// expect: pass
// Each kind of memory holds what kernels and copies put there.
__constant__ int factors[2];
__device__ int total = 5;
__managed__ int calls;
struct Rows { float *start; size_t pitch; };
__global__ void scale(int *pinned, int *managed, Rows rows, int **table) {
  int t = threadIdx.x;
  pinned[t] *= factors[0], managed[t] *= factors[1];
  ((float *)((char *)rows.start + t * rows.pitch))[2] = t;
  atomicAdd(&total, table[0][t]), atomicAdd(&calls, 1);
}
int main() {
  int *pinned, *managed, *plain, **table, own[] = {2, 3}, sum;
  float grid[4][3];
  Rows rows;
  cudaMallocHost(&pinned, 16), cudaMallocManaged(&managed, 16);
  cudaMalloc(&plain, 16), cudaMalloc(&table, 8), cudaMallocPitch(&rows.start, &rows.pitch, 12, 4);
  for (int i = 0; i < 4; i++) pinned[i] = managed[i] = i;
  cudaMemcpy(plain, pinned, 16, cudaMemcpyDefault);
  cudaMemcpy(table, &plain, 8, cudaMemcpyHostToDevice);
  cudaMemcpyToSymbol(factors, own, sizeof own);
  cudaMemset2D(rows.start, rows.pitch, 0, 12, 4);
  scale<<<1, 4>>>(pinned, managed, rows, table);
  cudaMemcpy2D(grid, 12, rows.start, rows.pitch, 12, 4, cudaMemcpyDeviceToHost);
  cudaMemcpyFromSymbol(&sum, total, 4);
  assert(pinned[3] == 6 && managed[3] == 9 && grid[3][2] == 3 && sum == 11 && calls == 4);
  assert(cudaMalloc(&plain, 1ul << 50) == cudaErrorMemoryAllocation);
  assert(cudaGetLastError() == cudaErrorMemoryAllocation && cudaGetLastError() == cudaSuccess);
}
