// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1 --buffer s=384
struct Pair { float a[32], b[64]; };
__global__ void fill(Pair *s) {
  float *rows[2];
  rows[0] = s->a + threadIdx.x, rows[1] = s->b + threadIdx.x;
  for (int k = 0; k < 2; k++) {
    rows[k][1] = 1;
    __syncthreads();
  }
}
