// expect: pass
// flags:
// A pitch in bytes is required to keep the rows aligned.
__global__ void first_column(const char *image, float *out, size_t pitch, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) out[row] = *(const float *)(image + row * pitch);
}
void extract(const char *image, float *out, size_t pitch, int rows) {
  first_column<<<(rows + 63) / 64, 64>>>(image, out, pitch, rows);
}
