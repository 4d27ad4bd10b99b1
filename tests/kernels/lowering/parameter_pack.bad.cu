// expect: race
// What the host knows of one element of a pack says nothing of another.
__device__ void body(int *out, int step, int base) { out[step >= 1 ? threadIdx.x : 0] = threadIdx.x + base; }
template <class... Rest> __global__ void pack(int *out, Rest... rest) { body(out, rest...); }
void launch(int *out, int step, int base) {
  if (base >= 1 && base <= 8) pack<<<1, 64>>>(out, step, base);
}
