// expect: pass
// What is left once a quotient is taken away is a remainder.
__global__ void copy(char *out, long n, long cols, long rows, long row_bytes, long plane_bytes) {
  long i = (long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  long plane = i / (cols * rows), row = (i - plane * cols * rows) / cols;
  long col = i - plane * cols * rows - row * cols;
  out[plane * plane_bytes + row * row_bytes + col] += 1;
}
