"""Describes a launch as `crates/triton` reads it, and has the runtime run it."""

from __future__ import annotations

import contextlib
import ctypes
import json
import operator
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from kernelproof import runtime
from kernelproof.triton import calls

if TYPE_CHECKING:
    from kernelproof.triton.kernels import Kernel

Json = dict[str, Any]
FLOATS = {"fp16": "<e", "fp32": "<f", "fp64": "<d"}
_state = threading.local()


def send(name: str, message: object) -> None:
    """A message may be too long for a request, so the runtime reads it from our memory."""
    text = json.dumps(message).encode()
    address = ctypes.cast(ctypes.c_char_p(text), ctypes.c_void_p).value or 0
    runtime.call(name, [address, len(text)])


@contextlib.contextmanager
def rehearsal() -> Iterator[None]:
    """The launches in it are checked, and change no memory."""
    _state.is_rehearsal = True
    try:
        yield
    finally:
        _state.is_rehearsal = False


def _float_bits(kind: str, value: float) -> int:
    if kind == "bf16":
        return _float_bits("fp32", value) >> 16
    try:
        return int.from_bytes(struct.pack(FLOATS[kind], value), "little")
    except OverflowError:
        return _float_bits(kind, value * float("inf"))


def describe_tensor(tensor: Any, storage: int, number: Callable[[Any], Any]) -> Json:
    return {
        "storage": storage,
        "offset": number(tensor.storage_offset()),
        "element_bytes": tensor.element_size(),
        "sizes": [number(it) for it in tensor.shape],
        "strides": [number(it) for it in tensor.stride()],
    }


def describe(
    kernel: Kernel,
    grid: Sequence[Any],
    values: Sequence[Any],
    number: Callable[[Any], Any],
    tensor: Callable[[str, Any], Json],
) -> Json:
    """`number` and `tensor` describe those, which may be symbolic."""
    parameters = kernel.parameters(values)
    arguments: list[Json | str] = []
    for name, kind, value in parameters:
        if kind.startswith("*") and not isinstance(value, int):
            # `triton.reinterpret` wraps a tensor.
            arguments.append({"tensor": tensor(name, getattr(value, "base", value))})
        elif hasattr(value, "node") and kind.startswith(("fp", "bf")):
            # It is computed from symbolic sizes, as a scale may be.
            arguments.append("any")
        elif kind in FLOATS or kind == "bf16":
            arguments.append({"bits": _float_bits(kind, float(value))})
        else:
            arguments.append({"integer": number(value)})
    file, line = calls.launching_line()
    return {
        "kernel": {
            "name": kernel.name,
            "ttir": kernel.ttir,
            "parameters": [it[0] for it in parameters],
            "constants": kernel.constants,
        },
        "file": file,
        "line": line,
        "grid": [number(it) for it in (*grid, 1, 1)[:3]],
        "arguments": arguments,
    }


def integer(value: Any) -> int:
    """The signed number that has its 64 bits."""
    return ctypes.c_int64(operator.index(value)).value


def _tensor(name: str, tensor: Any) -> Json:
    if tensor.numel() and not (tensor.is_cuda or tensor.is_pinned()):
        raise ValueError(f"Pointer argument `{name}` cannot be accessed from Triton (cpu tensor?)")
    return describe_tensor(tensor, tensor.untyped_storage().data_ptr(), integer)


def launch(kernel: Kernel, grid: Sequence[Any], values: Sequence[Any]) -> None:
    message = describe(kernel, grid, values, integer, _tensor)
    obstacle = None
    if calls.is_watching():
        from kernelproof.triton import following

        obstacle = following.follow()
    request = {"launch": message, "obstacle": obstacle, "arch": runtime.setting("ARCH")}
    send("triton launch", {**request, "is_rehearsal": getattr(_state, "is_rehearsal", False)})
