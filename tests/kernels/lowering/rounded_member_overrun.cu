// expect: unknown (unmodelled)
// flags: --local-size 28 --num-groups 1 --buffer s=384
struct Pair { float a[32], b[64]; };
__global__ void fill(Pair *s) {
  float *aligned = (float *)(((size_t)s->a + 47) & ~(size_t)15);
  aligned[threadIdx.x] = 1;
}
