// expect: pass
// flags: --local-size 32 --num-groups 1
// `memcpy` takes any address.
struct alignas(8) Hit { int id; float distance; };
__global__ void read_hits(const char *bytes, float *out) {
  Hit hit;
  memcpy(&hit, bytes + 1 + threadIdx.x * sizeof hit, sizeof hit);
  out[threadIdx.x] = hit.id * hit.distance;
}
