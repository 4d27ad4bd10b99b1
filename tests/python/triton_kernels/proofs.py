"""Every launch here runs with no defect. Each function's name ends in what `verify` finds:

- `all`: a proof for all shapes;
- `seen`: a proof for just the shapes of the call;
- a kind of defect, which takes other shapes or other contents.
"""

import torch
import triton
import triton.language as tl


def ones(*shape, dtype=torch.float32):
    return torch.ones(*shape, dtype=dtype, device="cuda")


@triton.jit
def transpose(x, y, M, N, y_stride, MASKS: tl.constexpr):
    rows = (tl.program_id(0) * 16 + tl.arange(0, 16))[:, None]
    cols = (tl.program_id(1) * 16 + tl.arange(0, 16))[None, :]
    live = (rows < M) & (cols < N) if MASKS else rows < M
    tl.store(y + cols * y_stride + rows, tl.load(x + rows * N + cols, live), live)


def tiles(x):
    return triton.cdiv(x.shape[0], 16), triton.cdiv(x.shape[1], 16)


def masked_all(x):
    transpose[tiles(x)](x, x.new_empty(x.shape[::-1]), *x.shape, x.shape[0], MASKS=True)


def whole_tiles_all(x):
    assert x.shape[1] % 16 == 0
    transpose[tiles(x)](x, x.new_empty(x.shape[::-1]), *x.shape, x.shape[0], MASKS=False)


def tail_bounds(x):
    transpose[tiles(x)](x, x.new_empty(x.shape[::-1]), *x.shape, x.shape[0], MASKS=False)


def only_squares_race(x):
    transpose[tiles(x)](x, x.new_empty(x.shape[::-1]), *x.shape, x.shape[1], MASKS=True)


def other_way_bounds(x):
    masks = x.shape[1] < 1000
    transpose[tiles(x)](x, x.new_empty(x.shape[::-1]), *x.shape, x.shape[0], MASKS=masks)


def given_stride_seen(x, stride):
    transpose[tiles(x)](x, x.new_empty(x.shape[1], stride), *x.shape, stride, MASKS=True)


def data_decides_seen(x):
    M = int(x.sum().item()) // x.shape[1]
    transpose[tiles(x)](x, x.new_empty(x.shape[::-1]), M, x.shape[1], M, MASKS=True)


@triton.jit
def row_sums(x, y, stride, M, N, OTHER: tl.constexpr):
    rows, cols = tl.program_id(0) * 4 + tl.arange(0, 4), tl.arange(0, 32)[None, :]
    v = tl.load(x + rows[:, None] * stride + cols, (rows[:, None] < M) & (cols < N))
    tl.store(y + rows, tl.sum(tl.where(cols < N, v, 0.0) if OTHER else v, 1), rows < M)


def view_all(x):
    row_sums[(triton.cdiv(len(x), 4),)](x, x.new_empty(len(x)), x.stride(0), *x.shape, OTHER=True)


def short_rows_uninitialized(x):
    row_sums[(triton.cdiv(len(x), 4),)](x, x.new_empty(len(x)), x.stride(0), *x.shape, OTHER=False)


@triton.jit
def look_up(table, ids, y, last, n, BOUNDS: tl.constexpr):
    at, cols = tl.program_id(0) * 8 + tl.arange(0, 8), tl.arange(0, 4)[None, :]
    index = tl.load(ids + at, at < n)
    live = (at < n) & (index >= 0) & (index <= last) if BOUNDS else at < n
    v = tl.load(table + index[:, None] * 4 + cols, live[:, None], other=0.0)
    tl.store(y + at[:, None] * 4 + cols, v, at[:, None] < n)


def indices_all(table, ids):
    n = ids.numel()
    look_up[(triton.cdiv(n, 8),)](table, ids, table.new_empty(n, 4), 0, n, BOUNDS=False)


def guard_too_wide_bounds(table, ids):
    n = ids.numel()
    look_up[(triton.cdiv(n, 8),)](table, ids, table.new_empty(n, 4), len(table), n, BOUNDS=True)


@triton.jit
def scatter(x, places, y):
    v = tl.load(x + tl.program_id(0))
    tl.store(y + tl.load(places + tl.program_id(0)) % 4, v)


def distinct_indices_seen(x, places):
    scatter[(len(x),)](x, places, torch.empty_like(x))


@triton.jit
def last_wins(x, y):
    tl.store(y, tl.load(x + tl.program_id(0)))


def equal_values_race(x):
    last_wins[(len(x),)](x, x.new_empty(1))


for function in masked_all, whole_tiles_all, tail_bounds, only_squares_race, other_way_bounds:
    function(ones(32, 32))
given_stride_seen(ones(20, 30), 25)
data_decides_seen(ones(20, 30))
view_all(ones(6, 50)[:, :20])
short_rows_uninitialized(ones(6, 32))
indices_all(ones(5, 4), ones(11, dtype=torch.int64))
guard_too_wide_bounds(ones(5, 4), ones(11, dtype=torch.int32))
distinct_indices_seen(ones(4), torch.arange(4, device="cuda"))
equal_values_race(ones(3))
