// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1 --buffer s=384
struct Pair { float a[32], b[64]; };
__global__ void fill(Pair *s) {
  unsigned long long own = (unsigned long long)&s->a[threadIdx.x];
  ((float *)__shfl_xor_sync(~0u, own, 1))[1] = 1;
}
