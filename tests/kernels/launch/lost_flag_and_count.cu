// expect: unknown (host-code)
// flags:
// `count` is `n`, and `rounds` is too small to clear `threads`. Neither is followed.
__global__ void fill(int *x, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] = i;
}
static int depth(int n) { return n <= 0 ? 0 : depth(n - 1) + 1; }
int main(int, char **words) {
  int n = atoi(words[1]), rounds = atoi(words[2]), *x;
  if (n < 1 || n > 40 || rounds < 1 || rounds > 4) return 1;
  int threads = n;
  for (int i = 0; i < rounds; i++)
    if (i == 4) threads = 0;
  cudaMalloc(&x, n * sizeof(int));
  fill<<<(threads + 7) / 8, 8>>>(x, depth(n));
}
