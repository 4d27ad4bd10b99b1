"""Each test has the defect that its name ends in, and no other."""

import torch
import triton
import triton.language as tl


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(*shape, dtype=dtype, device="cuda")


@triton.jit
def copy_rows(x, y, stride, n, MASKS: tl.constexpr):
    cols = tl.arange(0, 16)
    v = tl.load(x + tl.program_id(0) * stride + cols, cols < (n if MASKS else 16))
    tl.store(y + tl.program_id(0) * n + cols, v, cols < n)


def test_missing_mask_bounds():
    copy_rows[(3,)](zeros(3, 10), zeros(3, 10), 10, 10, MASKS=False)


def test_gap_of_a_view_bounds():
    copy_rows[(3,)](zeros(3, 20)[:, :10], zeros(3, 10), 10, 10, MASKS=True)


def test_slice_of_a_larger_storage_bounds():
    copy_rows[(3,)](zeros(9, 10)[:2], zeros(3, 10), 10, 10, MASKS=True)


def test_empty_tensor_uninitialized():
    copy_rows[(3,)](torch.empty(3, 10, device="cuda"), zeros(3, 10), 10, 10, MASKS=True)


def test_overlapping_views_race():
    x = torch.arange(40.0, device="cuda")
    copy_rows[(3,)](x[:30], x[10:], 10, 10, MASKS=True)


def test_grid_launch():
    copy_rows[(1, 70000)](zeros(10), zeros(10), 10, 10, MASKS=True)


@triton.jit
def total(x, y, n):
    at = tl.arange(0, 16)
    tl.store(y, tl.sum(tl.load(x + at, at < n)))


def test_no_other_uninitialized():
    total[(1,)](zeros(10), zeros(1), 10)


@triton.jit
def fold(y):
    at = tl.arange(0, 4)[:, None] * 4 + tl.arange(0, 8)[None, :]
    tl.store(y + at, tl.arange(0, 4)[:, None].to(tl.float32) + tl.zeros((4, 8), tl.float32))


def test_lanes_of_one_store_race():
    fold[(1,)](zeros(20))


@triton.jit
def far(x, step):
    tl.store(x + tl.program_id(0) * step // step, 1.0, tl.program_id(0) < 2)


def test_offset_overflow():
    far[(3,)](zeros(2), 1 << 30)


@triton.jit
def positive(x):
    tl.device_assert(tl.load(x + tl.arange(0, 4)) > 0, "not positive")


def test_device_assert():
    positive[(1,)](zeros(4))


@triton.autotune([triton.Config({"BLOCK": it}) for it in (8, 32, 16)], key=[])
@triton.jit
def clear(x, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 0.0)


def test_configuration_on_a_later_shape_bounds():
    for n in 64, 48:
        clear[lambda meta, n=n: (triton.cdiv(n, meta["BLOCK"]),)](zeros(n))
