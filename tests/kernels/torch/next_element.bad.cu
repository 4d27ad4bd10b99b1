// expect: bounds
// flags:
// A further dimension would hide this overrun, and must not.
#include <torch/extension.h>
__global__ void rows(const float *x, float *y, int cols) {
  for (int c = threadIdx.x; c < cols; c += 128) y[blockIdx.x * cols + c] = x[blockIdx.x * cols + c + 1];
}
torch::Tensor run(const torch::Tensor &x) {
  auto y = torch::empty({x.size(0), x.size(1)}, x.options());
  rows<<<x.size(0), 128>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}
