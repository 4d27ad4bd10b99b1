// expect: unknown
// Each of four threads fills its own cell, which one thread alone does not.
#include <omp.h>
__global__ void look_up(const int *index, int *table) { table[index[threadIdx.x]] = 1; }
int main() {
  int *index, *table;
  cudaMalloc(&index, 16), cudaMalloc(&table, 16);
#pragma omp parallel num_threads(4)
  {
    int own = omp_get_thread_num();
    cudaMemcpy(index + own, &own, 4, cudaMemcpyHostToDevice);
  }
  look_up<<<1, 4>>>(index, table);
}
