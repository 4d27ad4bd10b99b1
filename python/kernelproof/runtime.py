"""Requests to the kernelproof process that started this one."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Sequence
from pathlib import Path


def setting(name: str) -> str:
    """One of those that `crates/native/src/python.rs` passes."""
    return os.environ[f"KERNELPROOF_{name}"]


def nvcc() -> Path:
    return Path(setting("TOOLKIT"), "bin", "nvcc")


def capability() -> tuple[int, int]:
    """That of the device, as `(9, 0)` for `--arch sm_90a`."""
    return divmod(int("".join(filter(str.isdigit, setting("ARCH")))), 10)


@functools.cache
def client() -> ctypes.CDLL:
    """Once it is loaded, every extension sends its calls through it."""
    return ctypes.CDLL(setting("CLIENT"), ctypes.RTLD_GLOBAL)


def call(name: str, words: Sequence[int] = (), payload: bytes = b"") -> int:
    request = client()["__kp_request"]
    request.restype = ctypes.c_uint64
    array = (ctypes.c_uint64 * len(words))(*words)
    count, size = ctypes.c_uint64(len(words)), ctypes.c_uint64(len(payload))
    return int(request(name.encode(), array, count, payload, size, 1))


def ask(name: str, words: Sequence[int] = (), payload: bytes = b"") -> str:
    """As `call`, for a request that is answered with text."""
    address = call(name, words, payload)
    text = ctypes.string_at(address).decode()
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return text
