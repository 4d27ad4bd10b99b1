// expect: misaligned
// flags:
// A pitch in elements need not be a multiple of four.
__global__ void first_columns(const float *image, float4 *out, size_t pitch, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) out[row] = *(const float4 *)(image + row * pitch);
}
void extract(const float *image, float4 *out, size_t pitch, int rows) {
  first_columns<<<(rows + 63) / 64, 64>>>(image, out, pitch, rows);
}
