"""Has `torch.cuda` answer for the device of `bridge.cpp`."""

from __future__ import annotations

import ctypes
import functools
import types
from collections.abc import Callable
from typing import Any

import torch

from kernelproof import runtime
from kernelproof.pytorch import bridge, streams

# Members of the device's properties, with their numbers in `cudaDeviceAttr`.
ATTRIBUTES = {
    "max_threads_per_block": 1,
    "shared_memory_per_block": 8,
    "warp_size": 10,
    "clock_rate": 13,
    "multi_processor_count": 16,
    "memory_clock_rate": 36,
    "memory_bus_width": 37,
    "L2_cache_size": 38,
    "max_threads_per_multi_processor": 39,
    "shared_memory_per_multiprocessor": 81,
    "regs_per_multiprocessor": 82,
    "shared_memory_per_block_optin": 97,
}
# Functions of `torch.cuda`, by what they always return.
CONSTANTS: list[tuple[object, str]] = [
    (True, "is_available is_initialized is_bf16_supported"),
    (False, "is_current_stream_capturing"),
    (1, "device_count"),
    (0, "current_device _exchange_device _maybe_exchange_device"),
    (0, "memory_allocated max_memory_allocated memory_reserved max_memory_reserved"),
    (None, "_lazy_init init set_device synchronize empty_cache _sleep ipc_collect"),
    (None, "reset_peak_memory_stats reset_max_memory_allocated"),
    (None, "manual_seed manual_seed_all seed seed_all"),
]
STREAM_NAMES = "Event Stream current_stream default_stream set_stream stream"


def _returning(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


def _memory(device: object = None) -> tuple[int, int]:
    free, total = ctypes.c_uint64(), ctypes.c_uint64()
    runtime.call("cudaMemGetInfo", [ctypes.addressof(free), ctypes.addressof(total)])
    return free.value, total.value


def _attribute(number: int) -> int:
    value = ctypes.c_int()
    runtime.call("cudaDeviceGetAttribute", [ctypes.addressof(value), number, 0])
    return value.value


@functools.cache
def _properties(device: object = None) -> types.SimpleNamespace:
    major, minor = runtime.capability()
    name = f"kernelproof {runtime.setting('ARCH')}"
    attributes = {member: _attribute(number) for member, number in ATTRIBUTES.items()}
    return types.SimpleNamespace(
        name=name,
        gcnArchName=name,
        major=major,
        minor=minor,
        total_memory=_memory()[1],
        **attributes,
    )


def _copy_storage(storage: Any) -> Any:
    """PyTorch would ask its own CUDA allocator for the copy."""
    cells = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    return cells.to("cuda", copy=True).untyped_storage()


def install() -> None:
    bridge.load().take_over_operators()
    answers: dict[str, object] = {
        "get_device_properties": _properties,
        "get_arch_list": _returning([runtime.setting("ARCH")]),
        "mem_get_info": _memory,
        # The CPU's generator serves the device too.
        "default_generators": (torch.default_generator,),
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
    }
    answers |= {name: _returning(value) for value, names in CONSTANTS for name in names.split()}
    answers |= {name: getattr(streams, name) for name in STREAM_NAMES.split()}
    for name, answer in answers.items():
        if not hasattr(torch.cuda, name):
            raise bridge.refusal(f"it has no `torch.cuda.{name}`")
        setattr(torch.cuda, name, answer)
    for name, answer in {"is_available": False, "is_acceptable": False, "version": None}.items():
        setattr(torch.backends.cudnn, name, _returning(answer))
    storage: Any = torch.UntypedStorage
    clone, to = storage.clone, storage.to
    storage.clone = lambda own: _copy_storage(own) if own.is_cuda else clone(own)
    storage.to = lambda own, *, device, non_blocking=False: (
        _copy_storage(own)
        if torch.device(device).type == "cuda" and not own.is_cuda
        else to(own, device=device, non_blocking=non_blocking)
    )
    torch.Tensor.record_stream = _returning(None)
    torch._C._cuda_getCurrentRawStream = _returning(0)
