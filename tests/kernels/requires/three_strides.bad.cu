// expect: race
// Each stride covers those below it. The loop must still give each thread its own columns.
__global__ void planes(float *out, int cols, long row_stride, long plane_stride) {
  float *row = out + blockIdx.y * plane_stride + blockIdx.x * row_stride;
  for (int col = threadIdx.x; col < cols; col += 1) row[col] += 1;
}
