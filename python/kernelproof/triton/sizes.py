"""Gives the tensors of a call symbolic sizes."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import math
import types
from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

from kernelproof.triton import calls

# Tensors are looked for this deep in lists and objects.
DEPTH = 4


@dataclasses.dataclass
class Symbol:
    name: str
    # The name of its tensor.
    owner: str
    example: int
    # What the program had. Sizes that were equal stay so.
    seen: int
    is_stride: bool


def _mapped(name: str, value: Any, change: Callable[[str, Any], Any], depth: int = DEPTH) -> Any:
    """A copy of `value`, with each thing in it that holds no others changed."""

    def inner(path: str, part: Any) -> Any:
        return _mapped(name + path, part, change, depth - 1)

    if not depth or isinstance(value, torch.Tensor):
        return change(name, value)
    if type(value) in (list, tuple, torch.Size):
        parts = [inner(f"[{at}]", it) for at, it in enumerate(value)]
        return parts if isinstance(value, list) else tuple(parts)
    if type(value) is dict:
        return {key: inner(f"[{key!r}]", it) for key, it in value.items()}
    if isinstance(value, torch.autograd.function.FunctionCtx):
        fields = {**vars(value), "needs_input_grad": value.needs_input_grad}
        fields["saved_tensors"] = value.saved_tensors
        return _Context(**{key: inner(f".{key}", it) for key, it in fields.items()})
    if isinstance(value, torch.nn.Module):
        module = copy.copy(value)
        for kind in ("_parameters", "_buffers", "_modules"):
            vars(module)[kind] = {
                key: inner(f".{key}", it) for key, it in vars(value)[kind].items()
            }
        vars(module).update(
            (key, inner(f".{key}", it)) for key, it in vars(value).items() if key[0] != "_"
        )
        return module
    return change(name, value)


class _Context(types.SimpleNamespace, torch.autograd.function.FunctionCtx):  # type: ignore[misc]
    """Takes the place of an autograd function's `ctx`."""


def _is_on_device(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_cuda)


def has_tensors(call: calls.Call) -> bool:
    """It runs in the program's own process, so it looks into no object."""

    def holds_one(value: Any, depth: int) -> bool:
        if depth and type(value) in (list, tuple, dict):
            parts = value.values() if type(value) is dict else value
            return any(holds_one(it, depth - 1) for it in parts)
        return _is_on_device(value)

    own = set(call.variables) - set(call.code.co_freevars)
    return any(holds_one(call.variables[it], DEPTH) for it in own)


def _defaults(call: calls.Call) -> dict[str, Any]:
    function = call.globals.get(call.code.co_name)
    if getattr(function, "__code__", None) is not call.code or not callable(function):
        return {}
    return {it.name: it.default for it in inspect.signature(function).parameters.values()}


class Sizes:
    def __init__(self, changed: dict[int, int], ties_integers: bool) -> None:
        """`changed` has the examples to take in place of some sizes that the program had."""
        self.changed, self.ties_integers = changed, ties_integers
        self.environment = ShapeEnv(duck_shape=False, specialize_zero_one=False)
        self.mode = FakeTensorMode(shape_env=self.environment, allow_non_fake_inputs=True)
        self.symbols: dict[Any, Symbol] = {}
        self.inputs: dict[int, tuple[str, Any]] = {}
        # What an integer that equals a size, or a product of some, is taken to be.
        self._products: dict[int, Any] = {}
        # The sizes that such integers have stood for, and the other integers by their names.
        self.tied: set[int] = set()
        self.integers: dict[str, int] = {}
        # It takes over the work of another function, which may have checked the sizes.
        self.context: str | None = None
        # What `stride()` has returned, by identity.
        self.strides: dict[int, Any] = {}
        self._own_guards = 0

    def symbol(self, name: str, seen: int, owner: str = "", example: int = 0) -> Any:
        """A stride is given its `example`."""
        entry = Symbol(name, owner, example or self.changed.get(seen, seen), seen, bool(example))
        source, environment = ConstantSource(f"size{len(self.symbols)}"), self.environment
        symbol = environment.create_symbol(entry.example, source, DimDynamic.DYNAMIC)
        environment.constrain_symbol_range(symbol, 1, 1 << 62)
        self.symbols[symbol] = entry
        return environment.create_symintnode(symbol, hint=entry.example)

    def _strides(self, name: str, real: Any, sizes: list[Any]) -> list[Any]:
        """They leave gaps between rows where the real ones do, and only there."""
        strides, below, real_below = list(real.stride()), 1, 1
        for axis in sorted(
            range(real.ndim), key=lambda it: (real.stride(it), real.shape[it] > 1, -it)
        ):
            stride, gap = real.stride(axis), real.stride(axis) - real_below
            if stride == 0:
                continue
            if gap < 0 and real.shape[axis] > 1:
                raise NotImplementedError(f"the dimensions of `{name}` overlap")
            if gap > 0 and real.shape[axis] > 1:
                example = (below if isinstance(below, int) else int(below.node.hint)) + gap
                wider = self.symbol(f"{name}.stride({axis})", stride, name, example)
                bool(wider > below)
                below, real_below = wider, stride
            strides[axis] = below
            below, real_below = below * sizes[axis], real_below * real.shape[axis]
        return strides

    def _tensor(self, name: str, real: Any) -> Any:
        if not _is_on_device(real) or not real.numel():
            return real
        if id(real) not in self.inputs:
            each = enumerate(real.shape)
            sizes = [
                self.symbol(f"{name}.shape[{at}]", it, name) if it > 1 else it for at, it in each
            ]
            for length in range(1, real.ndim + 1):
                for part in (slice(at, at + length) for at in range(real.ndim - length + 1)):
                    self._products.setdefault(math.prod(real.shape[part]), math.prod(sizes[part]))
            strides = self._strides(name, real, sizes)
            fake = torch.empty_strided(sizes, strides, dtype=real.dtype, device=real.device)
            self.inputs[id(real)] = name, fake.requires_grad_(real.requires_grad)
        return self.inputs[id(real)][1]

    def _integer(self, name: str, value: Any) -> Any:
        if type(value) is not int or value < 2:
            return value
        if self.ties_integers and value in self._products:
            tied = self._products[value]
            self.tied.update(self.symbols[it].seen for it in tied.node.expr.free_symbols)
            return tied
        self.integers[name] = value
        return value

    def symbolic(self, call: calls.Call) -> dict[str, Any]:
        """The call's variables. The fake mode must be on."""
        FakeTensor.stride = lambda tensor, *axis, **named: self._stride(tensor, *axis, **named)
        variables = {name: _mapped(name, it, self._tensor) for name, it in call.variables.items()}
        for name, default in _defaults(call).items():
            if variables[name] is default:
                variables[name] = _Default(default)
        variables = {name: _mapped(name, it, self._integer) for name, it in variables.items()}
        contexts = (it for it in variables.items() if isinstance(it[1], _Context))
        self.context = next((name for name, it in contexts if it.saved_tensors), None)
        self._own_guards = len(self.environment.guards)
        return {
            name: it.value if isinstance(it, _Default) else it for name, it in variables.items()
        }

    def _stride(self, tensor: Any, *axis: Any, **named: Any) -> Any:
        found = torch.Tensor.stride(tensor, *axis, **named)
        self.strides.update((id(it), it) for it in (found if isinstance(found, tuple) else [found]))
        return found

    def has_guards(self) -> bool:
        """Whether the function has treated these sizes in a way that it does not treat all."""
        replace, guards = self.environment.replace, self.environment.guards[self._own_guards :]
        is_fixed = any(replace(it).is_number for it in self.symbols)
        return is_fixed or any(replace(it.expr).free_symbols for it in guards)

    def examples(self, fixed: bool) -> set[int]:
        """The sizes that the program had; with `fixed`, also those that have become constants."""
        sizes = {key: it.seen for key, it in self.symbols.items() if not it.is_stride}
        constants = {it for key, it in sizes.items() if self.environment.replace(key).is_number}
        return set(sizes.values()) - (set() if fixed else constants)


@dataclasses.dataclass
class _Default:
    """The function's author has chosen it, so it has nothing to do with the sizes."""

    value: Any
