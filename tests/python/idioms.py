"""What scripts do with a CUDA device, other than launching kernels of their own."""

import copy
import io

import pytest
import torch
import torch.nn.functional as F
from torch import nn


def test_a_tensor_moves_there_and_back():
    on_host = torch.arange(12.0).view(3, 4)
    on_device = on_host.cuda()
    assert on_device.device == torch.device("cuda", 0) and on_device.untyped_storage().is_cuda
    assert on_device.data_ptr() != on_host.data_ptr()
    assert on_device.t().to("cpu", non_blocking=True).tolist() == on_host.t().tolist()
    assert "cuda:0" in repr(on_device)
    assert torch.tensor([1, 2], device="cuda").sum().item() == 3
    assert on_host.pin_memory().cuda().equal(on_device)


def test_views_share_their_storage():
    whole = torch.zeros(4, 6, device="cuda")
    whole[1:, ::2] = 1
    whole.view(-1)[0] += 2
    assert whole.chunk(2, dim=1)[1].data_ptr() == whole.data_ptr() + 12
    assert whole.sum() == 11 and whole[whole > 1].numel() == 1


def test_an_output_is_resized():
    out = torch.empty(0, device="cuda")
    assert torch.add(torch.ones(5, device="cuda"), 1, out=out) is out
    assert out.resize_(8)[:5].tolist() == [2] * 5


def test_a_seed_repeats_random_numbers():
    generator = torch.Generator(device="cuda").manual_seed(1)
    first = torch.randn(4, device="cuda", generator=generator)
    assert torch.randn(4, device="cuda", generator=generator.manual_seed(1)).equal(first)


@pytest.mark.parametrize(
    "layer",
    [
        nn.Sequential(nn.Conv1d(3, 2, 3), nn.BatchNorm1d(2), nn.GELU(), nn.Linear(6, 2)),
        nn.Sequential(nn.LayerNorm(8), nn.RMSNorm(8)),
        nn.TransformerEncoderLayer(8, 2, 16, dropout=0),
        nn.LSTM(8, 4),
    ],
)
def test_a_step_of_training_is_that_of_the_cpu(layer):
    batch, results = torch.randn(2, 3, 8), []
    for device in ("cpu", "cuda"):
        own = copy.deepcopy(copy.deepcopy(layer).to(device))
        output = own(batch.to(device))
        output = output[0] if isinstance(output, tuple) else output
        F.cross_entropy(output.flatten(1), torch.tensor([0, 1], device=device)).backward()
        torch.optim.SGD(own.parameters(), 0.1).step()
        results.append([it.detach() for it in own.parameters()])
    assert all(it.is_cuda for it in results[1])
    torch.testing.assert_close(*results, check_device=False)


def test_views_are_made_in_inference_mode():
    whole = torch.ones(4, device="cuda")
    with torch.inference_mode():
        assert (whole.view(2, 2) + 1)[0].tolist() == [2, 2]


def test_autocast_narrows():
    with torch.autocast("cuda", dtype=torch.bfloat16):
        square = torch.ones(2, 2, device="cuda")
        assert (square @ square).dtype == torch.bfloat16


def test_a_tensor_is_saved_and_loaded():
    file = io.BytesIO()
    torch.save(torch.arange(3, device="cuda"), file)
    file.seek(0)
    loaded = torch.load(file)
    assert loaded.is_cuda and loaded.tolist() == [0, 1, 2]


def test_the_device_answers():
    assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (8, 0)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.device(0), torch.cuda.stream(torch.cuda.Stream()):
        start.record()
        end.record()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) >= 0
