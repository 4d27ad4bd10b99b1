// expect: bounds
// flags:
// The output has elements of two bytes, and the kernel writes four.
#include <torch/extension.h>
__global__ void rows(const float *x, float *y, int cols) {
  for (int c = threadIdx.x; c < cols; c += 128) y[blockIdx.x * cols + c] = x[blockIdx.x * cols + c];
}
torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty(x.sizes(), x.options().dtype(torch::kHalf));
  rows<<<x.numel(), 128>>>(x.data_ptr<float>(), (float *)y.data_ptr(), 1);
  return y;
}
