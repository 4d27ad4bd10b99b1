"""Adds two tensors with a CUDA kernel that has a guard that is one too loose."""

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void add_kernel(const float *a, const float *b, float *sum, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n) sum[i] = a[i] + b[i];
}

torch::Tensor add(torch::Tensor a, torch::Tensor b) {
  auto sum = torch::empty_like(a);
  int n = a.numel();
  add_kernel<<<(n + 255) / 256, 256>>>(
      a.data_ptr<float>(), b.data_ptr<float>(), sum.data_ptr<float>(), n);
  return sum;
}
"""
DECLARATION = "torch::Tensor add(torch::Tensor a, torch::Tensor b);"
ops = load_inline("torch_add", DECLARATION, SOURCE, functions=["add"])

a, b = torch.randn(2, 1000, device="cuda")
torch.testing.assert_close(ops.add(a.clone(), b), a + b)
print("The sums are right.")
