// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1
// The pointers are in a constant that clang makes for the initialiser.
struct Pair { float a[32], b[64]; };
__global__ void fill(int rounds) {
  __shared__ Pair s;
  float *rows[2] = {s.a, s.b};
  for (int k = 0; k < 2; k++) {
    rows[k][threadIdx.x + 32 - k] = 1;
    __syncthreads();
  }
}
