// expect: pass
// flags:
// Sums along a dimension that the caller names.
#include <torch/extension.h>
__global__ void sum(const float *x, float *y, long outer, long size, long inner) {
  long i = blockIdx.x * 256l + threadIdx.x;
  if (i >= outer * inner) return;
  float total = 0;
  for (long k = 0; k < size; k++) total += x[(i / inner * size + k) * inner + i % inner];
  y[i] = total;
}
torch::Tensor run(torch::Tensor x, int64_t dim) {
  if (dim < 0) dim += x.dim();
  long outer = 1, inner = 1;
  for (int d = 0; d < dim; d++) outer *= x.size(d);
  for (int d = dim + 1; d < x.dim(); d++) inner *= x.size(d);
  auto sizes = x.sizes().vec();
  sizes[dim] = 1;
  auto y = torch::empty(sizes, x.options());
  sum<<<(outer * inner + 255) / 256, 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), outer, x.size(dim), inner);
  return y;
}
