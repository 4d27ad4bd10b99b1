"""Stand-ins for `torch.cuda`'s streams and events. Work is done as soon as it is submitted."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

import torch

from kernelproof import runtime


class Event:
    def __init__(self, *_: object, **__: object) -> None:
        self._seconds = 0.0

    def record(self, stream: object = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        return 1000 * (end_event._seconds - self._seconds)

    def query(self) -> bool:
        return True

    def wait(self, stream: object = None) -> None:
        pass

    synchronize = wait


class Stream:
    cuda_stream = stream_id = device_index = priority = 0
    device = torch.device("cuda", 0)
    device_type = 1

    def __init__(self, *_: object, **__: object) -> None:
        self._outer: list[Stream] = []

    def __enter__(self) -> Stream:
        self._outer.append(_current)
        set_stream(self)
        return self

    def __exit__(self, *_: object) -> None:
        set_stream(self._outer.pop())

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    def synchronize(self, other: object = None) -> None:
        pass

    wait_event = wait_stream = synchronize


_default = _current = Stream()


def default_stream(device: object = None) -> Stream:
    return _default


def current_stream(device: object = None) -> Stream:
    return _current


def set_stream(stream: Stream) -> None:
    global _current
    _current = stream
    runtime.call("torch side stream", [stream is not _default])


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    with stream or _current:
        yield
