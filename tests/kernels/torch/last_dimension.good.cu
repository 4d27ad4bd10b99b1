// expect: pass
// flags:
// Any number of leading dimensions are rows.
#include <torch/extension.h>
__global__ void rows(const float *x, float *y, int cols) {
  for (int c = threadIdx.x; c < cols; c += 128) y[blockIdx.x * cols + c] = x[blockIdx.x * cols + c];
}
torch::Tensor run(const torch::Tensor &x) {
  auto y = torch::empty_like(x);
  rows<<<x.numel() / x.size(-1), 128>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(-1));
  return y;
}
