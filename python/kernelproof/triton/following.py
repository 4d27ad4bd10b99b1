"""Repeats the call that led to a launch, on PyTorch's fake tensors with symbolic sizes.

That happens in a forked process, so that nothing of it is left in the program.
"""

from __future__ import annotations

import builtins
import functools
import inspect
import json
import os
import select
import signal
import sys
import time
import types
import warnings
from collections.abc import Callable
from typing import Any

import torch
import triton
from torch._subclasses.fake_tensor import FakeTensor

from kernelproof.triton import calls, formulas, launches
from kernelproof.triton.launches import Json
from kernelproof.triton.sizes import Sizes, has_tensors

SECONDS = 60
# A function that is called with ever new shapes is followed for this many of them.
MOST_CALLS = 16
# What the sizes become when a function is followed once more, in search of its other ways: not a
# multiple of a block, small, and large.
OTHER_SIZES: tuple[Callable[[int], int], ...] = (
    lambda size: size + 1,
    lambda size: 3,
    lambda size: 64 * size + 3,
)
NO_FUNCTION = "no function that leads to the launch takes a tensor"

# By function and then by call: the lines that it launches at, and why it stopped early.
# Code objects of two files can be equal.
_followed: dict[tuple[str, types.CodeType], dict[object, tuple[set[tuple[str, int]], str]]] = {}


class Way:
    """One run of a function on symbolic sizes."""

    def __init__(self, call: calls.Call, sizes: Sizes) -> None:
        self.call, self.sizes = call, sizes
        self.families: list[Json] = []
        self.obstacle = "the function does not get there with symbolic sizes"
        self.has_guards = False

    def run(self) -> Way:
        global _way
        _way = self
        try:
            with self.sizes.mode:
                _invoke(self.call, self.sizes.symbolic(self.call))
        except Exception as error:
            words = str(error).strip().partition("\n")[0][:120]
            what = f"raises {type(error).__name__} with symbolic sizes: {words}"
            if "DataDependent" in type(error).__name__:
                what = "depends on what a tensor holds"
            self.obstacle = f"`{self.call.code.co_name}` {what}"
        return self


_way: Way


def _invoke(call: calls.Call, variables: dict[str, Any]) -> None:
    code = call.code
    cells = tuple(
        types.CellType(*[variables[it]] if it in variables else []) for it in code.co_freevars
    )
    names = inspect.getargs(code)
    positional = [variables[it] for it in names.args[: code.co_argcount]]
    named = {it: variables[it] for it in names.args[code.co_argcount :]}
    function = types.FunctionType(code, call.globals, closure=cells)
    function(
        *positional,
        *variables.get(names.varargs or "", ()),
        **named,
        **variables.get(names.varkw or "", {}),
    )


def _stand_in(value: Any, is_constant: bool) -> Any:
    """Something that Triton compiles the same kernel for."""
    if isinstance(value, torch.Tensor):
        return triton.MockTensor(value.dtype)
    if isinstance(value, torch.SymBool):
        return bool(value)
    if isinstance(value, torch.SymFloat):
        return float(value) if is_constant else 1.0
    if isinstance(value, torch.SymInt):
        # Triton compiles a kernel of its own for an integer that is 1.
        return int(value) if is_constant else int(value.node.hint) | 3
    if isinstance(value, tuple):
        parts = [_stand_in(it, is_constant) for it in value]
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    return value


def _symbolic_launches(run: Callable[..., Any]) -> Callable[..., Any]:
    def launch(self: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        options = {it: _stand_in(kwargs.pop(it), True) for it in set(kwargs) - set(self.arg_names)}
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        plain = {it.name: _stand_in(given[it.name], it.is_constexpr) for it in self.params}
        kernel = run(self, grid=None, warmup=True, **plain, **options)
        given.update((it.name, plain[it.name]) for it in self.params if it.is_constexpr)
        if not warmup:
            _note(kernel, grid(given) if callable(grid) else grid, list(given.values()))
        return kernel

    return launch


def _without_keys(run: Callable[..., Any]) -> Callable[..., Any]:
    """A symbolic size is no key of the autotuner's cache, and all configurations are wanted."""

    def tune(self: Any, *args: Any, **kwargs: Any) -> Any:
        self.keys, self.cache = [], {}
        return run(self, *args, **kwargs)

    return tune


def _note(kernel: Any, grid: Any, values: Any) -> None:
    family = formulas.family(_way.sizes, kernel, grid, values)
    _way.has_guards |= _way.sizes.has_guards()
    _way.families.append({"function": _way.call.code.co_name, **family})


def _next_power_of_2(plain: Callable[[int], int]) -> Callable[[Any], int]:
    def symbolic(size: Any) -> int:
        power = plain(int(size.node.hint) if isinstance(size, torch.SymInt) else size)
        # Asking makes these the guards, in place of the one size.
        bool(size <= power), bool(size > power // 2)
        return power

    return symbolic


def _length(plain: Callable[[Any], int], value: Any) -> Any:
    """Python's own `len` would make a symbolic size a constant."""
    return value.shape[0] if type(value) is FakeTensor and value.ndim else plain(value)


def _explore(call: calls.Call) -> Json:
    """Runs in the forked process, which it changes for good."""
    sys.settrace(None)
    warnings.simplefilter("ignore")
    # Whether a size is 1 does not change what the function does, unless it asks.
    torch.fx.experimental._config.backed_size_oblivious = True
    triton.JITFunction.run = _symbolic_launches(triton.JITFunction.run)
    triton.runtime.Autotuner.run = _without_keys(triton.runtime.Autotuner.run)
    launches.launch = _note
    builtins.len = functools.partial(_length, len)
    rounding = triton.next_power_of_2
    symbolic = _next_power_of_2(getattr(rounding, "fn", rounding))
    if hasattr(rounding, "fn"):
        rounding.fn = symbolic
    else:
        triton.next_power_of_2 = symbolic
    first = Way(call, Sizes({}, ties_integers=True)).run()
    if not first.families and first.sizes.tied:
        first = Way(call, Sizes({}, ties_integers=False)).run()
    ways = [first]
    every, free = first.sizes.examples(fixed=True), first.sizes.examples(fixed=False)
    for change in OTHER_SIZES if first.has_guards else ():
        for examples in [every] if every == free else [every, free]:
            way = Way(call, Sizes({it: change(it) for it in examples}, first.sizes.ties_integers))
            if examples and way.run().families:
                ways.append(way)
                break
    return {"ways": [it.families for it in ways], "obstacle": first.obstacle}


def _in_child(work: Callable[[], Json]) -> Json:
    reader, writer = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if not child:
        try:
            # It must not stay behind if the program is killed.
            os.close(reader)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(SECONDS)
            quiet = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(quiet, stream)
            sys.stdout = sys.stderr = open(os.devnull, "w")
            with open(writer, "w") as pipe:
                json.dump(work(), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    parts, deadline = [b""], time.monotonic() + SECONDS
    with open(reader, "rb", buffering=0) as pipe:
        while select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0]:
            parts.append(pipe.read(1 << 20))
            if not parts[-1]:
                break
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    try:
        return dict(json.loads(b"".join(parts)))
    except ValueError:
        return {"ways": [], "obstacle": f"following the function fails, or takes over {SECONDS} s"}


@functools.cache
def _warm_up() -> None:
    """Fake tensors import much when they are first used, which each child would do again."""
    sizes = Sizes({}, ties_integers=False)
    with sizes.mode:
        torch.empty_like(torch.empty(sizes.symbol("size", 2), 2) + 1)


def _follow(call: calls.Call) -> tuple[set[tuple[str, int]], str]:
    known = _followed.setdefault((call.code.co_filename, call.code), {})
    outline = calls.outline(call.variables)
    if outline not in known and len(known) < MOST_CALLS:
        _warm_up()
        found = _in_child(lambda: _explore(call))
        for families in found["ways"]:
            launches.send("triton way", families)
        launched = (it["launch"] for way in found["ways"][:1] for it in way)
        known[outline] = {(it["file"], it["line"]) for it in launched}, found["obstacle"]
    return known.get(outline, (set(), f"`{call.code.co_name}` is called with too many shapes"))


def follow() -> str | None:
    """Follows the outermost call that leads to the present launch. Returns why none can be."""
    obstacle, line, tracer = NO_FUNCTION, calls.launching_line(), sys.gettrace()
    sys.settrace(None)
    try:
        for call in filter(has_tensors, calls.in_progress()):
            lines, obstacle = _follow(call)
            if line in lines:
                return None
    finally:
        sys.settrace(tracer)
    return obstacle
