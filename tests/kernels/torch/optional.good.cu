// expect: pass
// flags:
// The bias may be left out.
#include <torch/extension.h>
__global__ void shift(float *x, const float *bias, long n) {
  long i = blockIdx.x * 256l + threadIdx.x;
  if (i < n) x[i] += bias ? bias[i] : 0;
}
void run(torch::Tensor x, std::optional<torch::Tensor> bias) {
  if (bias) TORCH_CHECK(bias->dim() == 1 && bias->numel() == x.numel());
  shift<<<(x.numel() + 255) / 256, 256>>>(x.data_ptr<float>(), bias ? bias->data_ptr<float>() : nullptr, x.numel());
}
