// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1 --buffer s=8192
// The members have no fixed address, so only their sizes are known.
struct Pair { float a[32], b[32]; };
__global__ void fill(Pair *s) {
  float *rows[2];
  rows[0] = s[threadIdx.x].a, rows[1] = s[threadIdx.x].b;
  for (int k = 0; k < 2; k++) rows[k][32 - k] = 1;
}
