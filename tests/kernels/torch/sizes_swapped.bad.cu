// expect: bounds
// flags:
// The matrix has two dimensions, and the kernel takes its rows to be as long as its columns.
#include <torch/extension.h>
__global__ void rows(const float *x, float *y, int cols) {
  for (int c = threadIdx.x; c < cols; c += 128) y[blockIdx.x * cols + c] = x[blockIdx.x * cols + c];
}
void run(torch::Tensor x, torch::Tensor y) {
  TORCH_CHECK(x.dim() == 2 && x.sizes() == y.sizes());
  rows<<<x.size(0), 128, x.size(1)>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(0));
}
