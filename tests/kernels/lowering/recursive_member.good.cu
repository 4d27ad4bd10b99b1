// expect: pass
// flags: --local-size 1 --num-groups 1 --buffer s=384
// A recursive function is never inlined, so the position in the member goes with the pointer.
struct Pair { float a[32], b[64]; };
__device__ float *skip(float *p, int n) { return n == 0 ? p : skip(p + 1, n - 1); }
__device__ void clear(float *p, int n) {
  if (n > 0) *p = 0, clear(p + 1, n - 1);
}
__global__ void tail(Pair *s) { clear(skip(s->a, 28), 4); }
