// expect: pass
// flags: --local-size 8 --num-groups 1
// A thread that exits has arrived, and what it stored can be read.
__global__ void early_exit() {
  __shared__ int cells[8];
  cells[threadIdx.x] = threadIdx.x;
  if (threadIdx.x >= 4)
    return;
  __syncthreads();
  assert(cells[threadIdx.x + 4] == threadIdx.x + 4);
}
