// expect: pass
// flags: --local-size 64 --num-groups 1
// A remainder bounds the index, so nothing is required of the keys.
__global__ void bucket(int *out, const int *keys, const int *table) {
  unsigned key = keys[threadIdx.x];
  if (key >= 0) out[threadIdx.x] = table[(key * 40503 + 1) % 64];
}
