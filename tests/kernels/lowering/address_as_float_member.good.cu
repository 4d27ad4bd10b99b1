// expect: pass
// flags: --local-size 32 --num-groups 1
// Arithmetic on floats gives no address, whatever their bits came from.
struct Pair { double a[32], b[32]; };
__global__ void fill() {
  __shared__ Pair s;
  size_t address = (size_t)&s.b[threadIdx.x];
  *(double *)address = __longlong_as_double(address) * 2;
}
