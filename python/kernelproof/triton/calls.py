"""The calls of the program's own functions that lead to a launch.

A function may assign to its parameters before it launches, so its frame no longer tells what it was
called with. Under `verify`, that is noted when each call starts.
"""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

# Their frames are no place of a launch, and they are not followed.
LIBRARIES = ("triton", "torch", "kernelproof", "_pytest", "pluggy")
RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_is_watching = False


@functools.cache
def _is_in_library(file: str, module: str) -> bool:
    standard = sysconfig.get_path("stdlib") + os.sep
    is_standard = file.startswith(("<frozen", standard)) and "-packages" not in file
    return is_standard or module.partition(".")[0] in LIBRARIES


def _is_own(frame: FrameType) -> bool:
    return not _is_in_library(frame.f_code.co_filename, frame.f_globals.get("__name__") or "")


def _own_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if _is_own(frame):
            yield frame
        frame = frame.f_back


def launching_line() -> tuple[str, int]:
    return next(((it.f_code.co_filename, it.f_lineno) for it in _own_frames()), ("", 0))


class Call:
    """It is its frame's trace function, so that it lasts just as long."""

    def __init__(self, frame: FrameType) -> None:
        self.code: CodeType = frame.f_code
        self.globals = frame.f_globals
        # Its parameters, and the variables that it takes from the functions around it.
        self.variables = dict(frame.f_locals)

    def __call__(self, frame: FrameType, event: str, value: object) -> Call:
        return self


def _on_call(frame: FrameType, event: str, value: object) -> Call | None:
    flags = frame.f_code.co_flags
    if flags & RESUMABLE or not flags & inspect.CO_OPTIMIZED or not _is_own(frame):
        return None
    frame.f_trace_lines = False
    return Call(frame)


def watch() -> None:
    """A debugger or a coverage tool keeps its place, and then no call is known."""
    global _is_watching
    _is_watching = True
    if sys.gettrace() is None:
        sys.settrace(_on_call)
        threading.settrace(_on_call)
        atexit.register(sys.settrace, None)


def is_watching() -> bool:
    return _is_watching


def in_progress() -> list[Call]:
    """The outermost comes first."""
    return [it.f_trace for it in _own_frames() if isinstance(it.f_trace, Call)][::-1]


def outline(value: Any, depth: int = 3) -> object:
    """What may decide the launches of a call, apart from the contents of its tensors."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        return str(value.dtype), str(value.shape), str(value.stride())
    if depth and isinstance(value, dict):
        return tuple((str(key), outline(it, depth - 1)) for key, it in value.items())
    if depth and isinstance(value, (list, tuple)):
        return tuple(outline(it, depth - 1) for it in value)
    is_plain = value is None or isinstance(value, (int, str))
    return value if is_plain else type(value).__qualname__
