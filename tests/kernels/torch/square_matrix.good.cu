// expect: pass
// flags:
// The code asks a square matrix for one of its sizes.
#include <torch/extension.h>
__global__ void rows(const float *x, float *y, int cols) {
  for (int c = threadIdx.x; c < cols; c += 128) y[blockIdx.x * cols + c] = x[blockIdx.x * cols + c];
}
torch::Tensor run(torch::Tensor x) {
  int n = x.size(0);
  auto y = torch::zeros_like(x);
  rows<<<n, 128>>>(x.data_ptr<float>(), y.data_ptr<float>(), n);
  return y;
}
