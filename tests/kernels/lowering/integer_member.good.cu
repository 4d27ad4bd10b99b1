// expect: pass
// flags: --local-size 32 --num-groups 100000
struct Pair { float a[32], b[64]; };
__global__ void fill() {
  __shared__ Pair s;
  size_t address = (size_t)&s.b[0] + 4 * threadIdx.x;
  *(float *)(address + 4) = 1;
}
