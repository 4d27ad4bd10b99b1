"""Only the second launch is safe for tensors of more than 2^31 elements."""

import torch
import triton
import triton.language as tl


@triton.jit
def double(x, stride, WIDE: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) if WIDE else tl.program_id(0)
    at = x + row * stride + tl.arange(0, 64)
    tl.store(at, 2 * tl.load(at))


def narrow_overflow(x):
    assert x.shape[1] == 64
    double[(x.shape[0],)](x, x.stride(0), WIDE=False)


def wide_all(x):
    assert x.shape[1] == 64
    double[(x.shape[0],)](x, x.stride(0), WIDE=True)


narrow_overflow(torch.ones(3, 64, device="cuda"))
wide_all(torch.ones(3, 64, device="cuda"))
