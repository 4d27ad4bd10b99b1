// expect: pass
#include <fcntl.h>
#include <unistd.h>
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x;
  cudaMallocManaged(&x, 256);
  add<<<1, 32>>>(x, 1);
  for (int i = 32; i < 64; i++) x[i] = i;
  assert(read(open("/dev/zero", O_RDONLY), x + 40, 8) == 8);
  int polls = 0;
  while (cudaStreamQuery(0) == cudaErrorNotReady) polls++;
  assert(polls == 1 && x[0] == 1 && x[39] == 39 && x[40] == 0);
}
