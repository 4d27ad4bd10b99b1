// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1
// The statement that stands on line 5 of this file is not the one that `#line` puts there.
struct Pair { int a[16], b[16]; };
__device__ int *all(Pair &s) { return (int *)&s; }
__global__ void overrun() {
  __shared__ Pair s;
#line 5
  int *p = s.a;
  p[threadIdx.x] = 1;
}
