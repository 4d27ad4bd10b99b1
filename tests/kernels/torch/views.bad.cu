// expect: bounds
// flags:
// The second half of a tensor is read as if it were the whole.
#include <torch/extension.h>
__global__ void rows(const float *x, float *y, int cols) {
  for (int c = threadIdx.x; c < cols; c += 128) y[blockIdx.x * cols + c] = x[blockIdx.x * cols + c];
}
void run(torch::Tensor x, torch::Tensor y) {
  TORCH_CHECK(x.dim() == 3 && x.size(0) == 2);
  rows<<<2 * x.size(1), 128>>>(x.select(0, 1).data_ptr<float>(), y.data_ptr<float>(), x.size(2));
}
