"""A kernel that is compiled as far as TTIR, with what Triton asks of a compiled kernel."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import triton
from triton._C.libtriton import ir, passes

from kernelproof.triton import launches

# Block pointers and tensor descriptors become plain pointers with masks, as on a GPU without TMA.
REWRITES = ("add_rewrite_tensor_pointer", "add_rewrite_tensor_descriptor_to_pointer")


def _ttir(source: Any, target: Any, options: dict[str, Any]) -> tuple[str, Any]:
    backend = triton.compiler.make_backend(target)
    # Only `debug` keeps `tl.device_assert`. Overflow is checked where it feeds an address.
    parsed = backend.parse_options({**options, "debug": True, "sanitize_overflow": False})
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    helpers = (backend.get_codegen_implementation(parsed), backend.get_module_map(), context)
    takes_target = "target" in source.make_ir.__code__.co_varnames
    module = source.make_ir(*[target][:takes_target], parsed, *helpers)
    manager = ir.pass_manager(context)
    passes.common.add_inliner(manager)
    for name in filter(lambda it: hasattr(passes.ttir, it), REWRITES):
        getattr(passes.ttir, name)(manager)
    passes.common.add_canonicalizer(manager)
    passes.common.add_cse(manager)
    passes.common.add_symbol_dce(manager)
    try:
        manager.run(module, "kernelproof")
    except TypeError:
        manager.run(module)
    return module.str(), parsed


def _descriptor(value: Any) -> Iterator[tuple[str, str, Any]]:
    """The parameters that a tensor descriptor is rewritten to."""
    sizes = [(f".shape[{at}]", "i64", it) for at, it in enumerate(value.shape)]
    strides = [(f".strides[{at}]", "i64", it) for at, it in enumerate(value.strides)]
    yield "", "*", value.base
    yield from sizes + strides
    if hasattr(value, "padding"):
        yield ".padding", "i1", value.padding == "nan"
    if hasattr(value, "round_f32_to_tf32"):
        yield ".round_f32_to_tf32", "i1", value.round_f32_to_tf32
    yield from ((f".block{name}", kind, it) for name, kind, it in sizes + strides)


def _flatten(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(kind, tuple):
        for at, (inner, part) in enumerate(zip(kind, value, strict=True)):
            yield from _flatten(f"{name}[{at}]", inner, part)
    elif kind.startswith("tensordesc"):
        yield from ((name + part, inner, it) for part, inner, it in _descriptor(value))
    elif kind != "constexpr":
        yield name, kind, value


class Kernel:
    function = packed_metadata = None
    n_regs, n_spills, n_max_threads = 32, 0, 1024

    def __init__(self, source: Any, target: Any = None, options: Any = None, **_: object) -> None:
        target = target or triton.runtime.driver.active.get_current_target()
        self.src, self.name = source, source.name
        self.ttir, parsed = _ttir(source, target, options or {})
        self.asm = {"ttir": self.ttir}
        self.metadata = types.SimpleNamespace(**vars(parsed), name=self.name, shared=1 << 10)
        declared = [
            (it.name, source.constants.get((it.num,))) for it in source.fn.params if it.is_constexpr
        ]
        self.constants = ", ".join(f"{name}={it}" for name, it in declared if isinstance(it, int))

    def parameters(self, values: Sequence[Any]) -> list[tuple[str, str, Any]]:
        """The name, the type and the value of each of the TTIR's parameters."""
        given = zip(self.src.fn.arg_names, values, strict=False)
        kinds = self.src.signature
        return [
            it
            for name, value in given
            if name in kinds
            for it in _flatten(name, kinds[name], value)
        ]

    def run(self, x: int, y: int, z: int, *rest: Any) -> None:
        """The kernel's arguments follow a stream, three kinds of metadata and two hooks."""
        launches.launch(self, (x, y, z), rest[6:])

    def __getitem__(self, grid: Sequence[int]) -> Callable[..., None]:
        return lambda *values, stream=None: launches.launch(self, grid, values)

    def launch_metadata(self, *_: object) -> None:
        pass

    def _init_handles(self) -> None:
        pass
