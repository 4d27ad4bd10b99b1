// expect: pass
// flags: --local-size 64 --num-groups 1000000
// A stage that steps around a ring is the counter modulo its size.
__global__ void ring(int steps) {
  __shared__ int stages[4][64];
  int reading = 0, writing = 1;
  for (int i = 0; i < steps; i++) {
    stages[writing][threadIdx.x] = stages[reading][63 - threadIdx.x];
    __syncthreads();
    reading = (reading + 1) % 3;
    if (++writing == 3)
      writing = 0;
  }
}
