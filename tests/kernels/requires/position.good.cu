// expect: pass
// flags:
// A value whose range the program checks is not required to be positive.
__global__ void step(float *rows, int at, int width) {
  float *row = rows + at * width + threadIdx.x;
  for (int t = 0; t < at; t++) *row += rows[t * width + threadIdx.x];
  *row += row[-width];
}
int main(int, char **argv) {
  int at = atoi(argv[1]);
  if (at < 1 || at >= 512) return 1;
  float *rows;
  cudaMalloc(&rows, 512 * 64 * 4);
  step<<<1, 64>>>(rows, at, 64);
}
