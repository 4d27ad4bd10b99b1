"""Correct kernels, whose values are compared with PyTorch's. They pass on a GPU too."""

import pytest
import torch
import triton
import triton.language as tl
from torch.testing import assert_close
from triton.language.extra import libdevice


def random(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(*shape, generator=generator).to(dtype).cuda()


def integers(most, *shape):
    return torch.randint(most, shape, generator=torch.Generator().manual_seed(most)).int().cuda()


@triton.jit
def product(a, b, c, M, N, K, a_row, a_col, b_row, b_col, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    cols = tl.program_id(1) * 2 * BLOCK + tl.arange(0, 2 * BLOCK)
    ks = tl.arange(0, BLOCK)
    a += rows[:, None] % M * a_row + ks[None, :] * a_col
    b += ks[:, None] * b_row + cols[None, :] % N * b_col
    total = tl.zeros((BLOCK, 2 * BLOCK), c.dtype.element_ty)
    for k in range(0, K, BLOCK):
        x = tl.load(a, ks[None, :] < K - k, other=0)
        y = tl.load(b, ks[:, None] < K - k, other=0)
        total = tl.dot(x, y, total, input_precision="ieee", out_dtype=total.dtype)
        a += BLOCK * a_col
        b += BLOCK * b_row
    inside = (rows[:, None] < M) & (cols[None, :] < N)
    tl.store(c + rows[:, None] * N + cols[None, :], total, inside)


def multiply(a, b, dtype):
    (M, K), N = a.shape, b.shape[1]
    c = torch.empty(M, N, device="cuda", dtype=dtype)
    grid = triton.cdiv(M, 32), triton.cdiv(N, 64)
    product[grid](a, b, c, M, N, K, *a.stride(), *b.stride(), BLOCK=32)
    return c


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.int8])
def test_matrix_product(dtype):
    a, b = (random(40, 70) * 9).to(dtype), (random(90, 70) * 9).to(dtype).T
    c = multiply(a, b, torch.int32 if dtype == torch.int8 else torch.float32)
    assert_close(c.cpu().double(), a.cpu().double() @ b.cpu().double(), atol=1e-2, rtol=1e-4)


@triton.jit
def softmax_rows(x, y, rows, width, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        v = tl.load(x + row * width + cols, cols < width, other=float("-inf")).to(tl.float32)
        e = tl.exp(v - tl.max(v))
        tl.store(y + row * width + cols, e / tl.sum(e), cols < width)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_softmax(dtype):
    x = random(7, 100, dtype=dtype)
    y = torch.empty_like(x)
    softmax_rows[(3,)](x, y, 7, 100, BLOCK=128)
    assert_close(y, x.float().softmax(1).to(dtype))


@triton.jit
def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


@triton.jit
def along_axes(x, largest, places, sums, linear, backward, rows):
    r, c = tl.arange(0, 8), tl.arange(0, 16)
    at, live = r[:, None] * 16 + c[None, :], r[:, None] < rows
    # The rows that are masked have no value, and reach no result.
    v = tl.load(x + at, live)
    top, place = tl.max(v, 1, return_indices=True)
    tl.store(largest + r, top, r < rows)
    tl.store(places + r, place, r < rows)
    tl.store(sums + at, tl.cumsum(v, 0), live)
    tl.store(linear + at, tl.associative_scan((v, v), 1, compose)[1], live)
    tl.store(backward + at, tl.associative_scan((v, v), 1, compose, reverse=True)[1], live)


def test_reductions_and_scans():
    x = random(5, 16)
    top, places = x.new_empty(5), x.new_empty(5, dtype=torch.int64)
    sums, linear, backward = (torch.empty_like(x) for _ in range(3))
    along_axes[(1,)](x, top, places, sums, linear, backward, 5)
    assert_close((top, places), tuple(x.max(1)))
    assert_close(sums, x.cumsum(0))
    for got, order in (linear, range(16)), (backward, range(15, -1, -1)):
        state = 0
        for column in order:
            state = state * x[:, column] + x[:, column]
            assert_close(got[:, column], state)


@triton.jit
def rearrange(x, ids, turned, swapped, ordered, picked, counts):
    at = tl.arange(0, 64)
    v, index = tl.load(x + at), tl.load(ids + at)
    tl.store(turned + at, tl.permute(v.reshape(2, 4, 8), (2, 0, 1)).reshape(64))
    even, odd = tl.split(v.reshape(32, 2))
    tl.store(swapped + at, tl.join(odd, even).reshape(64))
    tl.store(ordered + at, tl.flip(tl.sort(v), 0))
    tl.store(picked + at, tl.gather(v, index, 0))
    tl.store(counts + tl.arange(0, 32), tl.histogram(index, 32))


def test_rearrangements():
    x, ids = random(64), integers(32, 64)
    turned, swapped, ordered, picked = (torch.empty_like(x) for _ in range(4))
    counts = ids.new_empty(32)
    rearrange[(1,)](x, ids, turned, swapped, ordered, picked, counts)
    assert_close(turned, x.view(2, 4, 8).permute(2, 0, 1).flatten())
    assert_close(swapped, x.view(32, 2).flip(1).flatten())
    assert_close(ordered, x.sort(descending=True).values)
    assert_close(picked, x[ids.long()])
    assert_close(counts, ids.bincount(minlength=32).int())


@triton.jit
def scatter_add(x, ids, sums, largest, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v, index = tl.load(x + at, at < n), tl.load(ids + at, at < n)
    tl.atomic_add(sums + index, v, at < n, sem="relaxed")
    tl.atomic_max(largest + index, v.to(tl.float32), at < n, sem="relaxed")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_atomics(dtype):
    x, ids = (integers(9, 70) - 4).to(dtype), integers(5, 70)
    sums, largest = x.new_zeros(5), torch.full((5,), -9.0, device="cuda")
    scatter_add[(3,)](x, ids, sums, largest, 70, BLOCK=32)
    assert_close(sums, x.new_zeros(5).index_add(0, ids, x))
    assert largest.tolist() == [x[ids == it].max().item() for it in range(5)]


@triton.jit
def add_under_lock(x, total, lock):
    at = tl.arange(0, 32)
    v = tl.load(x + tl.program_id(0) * 32 + at)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + at, tl.load(total + at) + v)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_lock():
    x, total = random(6, 32), torch.zeros(32, device="cuda")
    add_under_lock[(6,)](x, total, torch.zeros(1, dtype=torch.int32, device="cuda"))
    assert_close(total, x.sum(0))


@triton.jit
def functions(x, y, small, n):
    at = tl.arange(0, 64)
    if tl.program_id(0) > 0:
        return
    v = tl.load(x + at, at < n)
    w = libdevice.tanh(v) + libdevice.pow(tl.abs(v), 1.5) + tl.erf(v) + tl.clamp(v, -0.5, 0.5)
    w += libdevice.llrint(v * 3).to(tl.float32) + libdevice.isnan(tl.sqrt(v)) + tl.sigmoid(v)
    tl.store(y + at, w, at < n)
    tl.store(small + at, v.to(tl.float8e5), at < n)


def test_libdevice_and_bytes():
    x = random(50)
    y, small = torch.empty_like(x), torch.empty_like(x, dtype=torch.float8_e5m2)
    functions[(2,)](x, y, small, 50)
    wanted = x.tanh() + x.abs() ** 1.5 + x.erf() + x.clamp(-0.5, 0.5) + (x * 3).round()
    assert_close(y, wanted + (x < 0) + x.sigmoid())
    assert_close(small.float(), x.to(torch.float8_e5m2).float())


@triton.jit
def noise(y, seed):
    at = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(y + at, tl.rand(seed, at))


def test_random_numbers_wrap_around_with_no_overflow():
    y = torch.empty(2048, device="cuda")
    noise[(4,)](y, 1234)
    assert 0 <= y.min() and y.max() < 1 and abs(y.mean() - 0.5) < 0.03


@triton.jit
def transpose(source, y, M, N):
    row, column = tl.program_id(0) * 16, tl.program_id(1) * 16
    target = tl.make_tensor_descriptor(y, [N, M], [M, 1], [16, 16])
    target.store([column, row], source.load([row, column]).T)


def test_tensor_descriptors():
    from triton.tools.tensor_descriptor import TensorDescriptor

    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    x, y = random(24, 40), torch.empty(40, 24, device="cuda")
    transpose[(2, 3)](TensorDescriptor.from_tensor(x, [16, 16]), y, 24, 40)
    assert_close(y, x.T)


@triton.jit(noinline=True)
def steps_to_one(n):
    count = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        count += 1
    return count


@triton.jit
def through_table(table, starts):
    target = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.int32))
    tl.store(target, steps_to_one(starts[0] + starts[1] * tl.program_id(0)))


def test_calls_tuples_and_tables_of_pointers():
    outputs = [torch.empty(1, dtype=torch.int32, device="cuda") for _ in range(2)]
    through_table[(2,)](torch.tensor([it.data_ptr() for it in outputs], device="cuda"), (6, 21))
    assert [it.item() for it in outputs] == [8, 111]


@triton.autotune([triton.Config({"BLOCK": it}) for it in (16, 64)], ["n"], restore_value=["x"])
@triton.jit
def add_into(x, y, stride, n, BLOCK: tl.constexpr):
    for first in range(0, n, BLOCK):
        at = tl.program_id(0) * stride + first + tl.arange(0, BLOCK)
        live = first + tl.arange(0, BLOCK) < n
        tl.store(x + at, tl.load(x + at, live) + tl.load(y + at, live), live)


def test_tuning_leaves_one_launch_s_effect_on_views():
    fused = random(3, 80)
    before, (x, y) = fused.clone(), fused.chunk(2, 1)
    add_into[(3,)](x, y, 80, 40)
    assert_close(fused, torch.cat([before[:, :40] + y, before[:, 40:]], 1))
