// expect: misaligned
// flags: --local-size 32 --num-groups 1
struct alignas(8) Hit { int id; float distance; };
__global__ void read_hits(const int *words, float *out) {
  Hit hit = reinterpret_cast<const Hit *>(words + 1)[threadIdx.x];
  out[threadIdx.x] = hit.id * hit.distance;
}
