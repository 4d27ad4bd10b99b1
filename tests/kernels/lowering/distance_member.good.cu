// expect: pass
// flags: --local-size 32 --num-groups 1
// The distance between two addresses belongs to no member.
struct Pair { float a[32], b[64]; };
__global__ void mirror() {
  __shared__ Pair s, t;
  size_t distance = (size_t)&s.a[threadIdx.x] - (size_t)&s;
  *(float *)((size_t)&t + distance) = 1;
}
