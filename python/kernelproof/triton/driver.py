"""Stands in for Triton's driver, its compiler's back end and the timing of its autotuner."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

import triton
from triton.backends.compiler import GPUTarget

from kernelproof import runtime
from kernelproof.triton import calls, kernels, launches

TESTED = ((3, 4), (3, 9))
# The bytes that a block can have, from compute capability 9.0 on and before it.
SHARED_MEMORY = {True: 227 << 10, False: 163 << 10}


def _properties(device: int = 0) -> dict[str, int]:
    import torch

    return {
        "multiprocessor_count": torch.cuda.get_device_properties(0).multi_processor_count,
        "max_shared_mem": SHARED_MEMORY[runtime.capability() >= (9, 0)],
        "max_num_regs": 1 << 16,
        "warpSize": 32,
        "sm_clock_rate": 1_000_000,
        "mem_clock_rate": 1_000_000,
        "mem_bus_width": 4096,
    }


class Driver:
    utils = types.SimpleNamespace(get_device_properties=_properties)

    def get_current_target(self) -> Any:
        major, minor = runtime.capability()
        return GPUTarget("cuda", 10 * major + minor, 32)

    def get_device_capability(self, device: int = 0) -> tuple[int, int]:
        return runtime.capability()

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        pass

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def get_empty_cache_for_benchmark(self) -> Any:
        import torch

        return torch.zeros(1, device="cuda")

    def clear_cache(self, cache: object) -> None:
        pass


def _rehearse(launch: Callable[[], None], quantiles: object = None) -> list[float]:
    """Takes the place of a configuration's timing. The first that compiles then wins."""
    with launches.rehearsal():
        launch()
    return [1.0] * 3


def _tuning(run: Callable[..., Any]) -> Callable[..., Any]:
    """A GPU may keep any configuration for a key, so each is tried on each new shape of a call."""

    def tune(self: Any, *args: Any, **kwargs: Any) -> Any:
        seen = self.__dict__.setdefault("_shapes_seen", set())
        outline = calls.outline((args, {it: kwargs[it] for it in kwargs if it != "grid"}))
        if outline not in seen:
            seen.add(outline)
            self.cache.clear()
        self.do_bench, self.cache_results = _rehearse, False
        # An estimate of speed needs a GPU, and would leave configurations out.
        self.perf_model = None
        return run(self, *args, **kwargs)

    return tune


def install() -> None:
    version = tuple(int(part) for part in triton.__version__.split(".")[:2])
    if version < TESTED[0]:
        oldest, newest = (".".join(map(str, it)) for it in TESTED)
        raise ImportError(
            f"kernelproof works with Triton {oldest} to {newest}, and not with {triton.__version__}"
        )
    triton.knobs.runtime.interpret = False
    triton.runtime.driver.set_active(Driver())
    triton.compile = triton.compiler.compile = kernels.Kernel
    triton.runtime.Autotuner.run = _tuning(triton.runtime.Autotuner.run)
    if runtime.call("triton proves"):
        calls.watch()
