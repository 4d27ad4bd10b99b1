"""A test with `defect` in its name passes by its own assertions, and kernelproof must fail it."""

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

template <class T> __global__ void add_to(const T *x, T *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += x[i];
}

void add(torch::Tensor x, torch::Tensor y, int n) {
  at::cuda::CUDAGuard guard(x.device());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "add", [&] {
    add_to<<<(n + 31) / 32, 32, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.const_data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), n);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

__global__ void look_up(const int *index, float *y) { y[*index] = 1; }

void mark(torch::Tensor index, torch::Tensor y) {
  look_up<<<1, 1>>>(index.contiguous().data_ptr<int>(), y.data_ptr<float>());
}

void mark_late(torch::Tensor y) {
  int *index = torch::zeros({1}, y.options().dtype(torch::kInt)).data_ptr<int>();
  look_up<<<1, 1>>>(index, y.data_ptr<float>());
}

void clear(torch::Tensor x) { C10_CUDA_CHECK(cudaMemsetAsync(x.data_ptr(), 0, x.nbytes())); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("add", add).def("mark", mark).def("mark_late", mark_late).def("clear", clear);
}
"""
ops = load_inline("ops", cpp_sources="", cuda_sources=SOURCE, no_implicit_headers=True)


def first_sum():
    """Nothing has waited for the runtime before this launch."""
    y = torch.ones(1 << 16, device="cuda")
    ops.add(y.clone(), y, y.numel())
    return y[-1].item()


assert first_sum() == 2


def ones(count, **options):
    return torch.ones(count, device="cuda", **options)


def test_values_are_right():
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        x, y = (torch.randn(50, device="cuda", dtype=dtype) for _ in range(2))
        wanted = x + y
        ops.add(x, y, 50)
        assert y.equal(wanted)


def test_defect_past_the_end():
    ops.add(ones(50), ones(50), 51)


def test_defect_that_comes_again():
    ops.add(ones(50), ones(50), 51)


def test_defect_of_a_tensor_on_the_host():
    ops.add(torch.ones(4), ones(4), 4)


def test_defect_of_a_freed_tensor():
    ops.mark_late(ones(1))


def test_defect_of_a_cell_that_nothing_wrote():
    index = torch.empty(4, dtype=torch.int32, device="cuda")
    index[::2] = 0
    ops.mark(index[1:], ones(1))


def test_writes_of_pytorch_and_of_the_runtime_count():
    index = torch.empty(4, dtype=torch.int32, device="cuda")
    index[::2] = 0
    ops.mark(index[2:], ones(1))
    ops.clear(index[3:])
    ops.mark(index[3:], ones(1))
