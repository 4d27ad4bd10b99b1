// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1000000
// An offset that is the distance between two buffers leads out of its own.
__global__ void address_distance(int *a, int *b) {
  unsigned g = blockIdx.x * 32 + threadIdx.x;
  (a + (g & 1) * (b - a))[g] = 1;
}
