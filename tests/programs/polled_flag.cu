// expect: unknown
// The host waits for a flag in mapped memory, and not for the stream.
__global__ void answer(int *result, volatile int *is_done) {
  *result = 42;
  __threadfence_system();
  *is_done = 1;
}
int main() {
  int *cells;
  cudaHostAlloc(&cells, 8, cudaHostAllocMapped);
  cells[1] = 0;
  answer<<<1, 1>>>(cells, cells + 1);
  while (!((volatile int *)cells)[1]) {}
  return cells[0] != 42;
}
