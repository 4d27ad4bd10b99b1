"""Writes out a launch on symbolic sizes as a `Family` of `crates/triton`."""

from __future__ import annotations

import collections
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
from torch._subclasses.fake_tensor import FakeTensor

from kernelproof.triton import launches
from kernelproof.triton.launches import Json
from kernelproof.triton.sizes import Sizes, Symbol

# By the name of a class of SymPy or PyTorch.
OPERATORS = {
    "Or": "or",
    "And": "and",
    "Equality": "==",
    "Unequality": "!=",
    "StrictLessThan": "<",
    "LessThan": "<=",
    "Add": "+",
    "Mul": "*",
    "Min": "min",
    "Max": "max",
    "FloorDiv": "//",
    "CleanDiv": "//",
    "Mod": "%",
    "PythonMod": "%",
}


def _formula(term: Any, numbers: dict[Any, int]) -> Any:
    def inner(part: Any) -> Any:
        return _formula(part, numbers)

    kind = type(term).__name__
    if term.is_Integer or term in (sympy.true, sympy.false):
        return int(term) if term.is_Integer else int(bool(term))
    if term in numbers:
        return {"symbol": numbers[term]}
    if kind in ("StrictGreaterThan", "GreaterThan"):
        return inner(term.reversed)
    if kind == "Not":
        return ["==", inner(term.args[0]), 0]
    if term.is_Pow and term.exp.is_Integer and term.exp > 0:
        return functools.reduce(lambda a, b: ["*", a, b], [inner(term.base)] * int(term.exp))
    if kind.endswith("ToInt") and type(term.args[0]).__name__ == "IntTrueDiv":
        above, below = term.args[0].args
        if kind != "RoundToInt" and (above.is_nonnegative or kind != "TruncToInt"):
            return ["//", inner(above + (below - 1) * (kind == "CeilToInt")), inner(below)]
    if kind not in OPERATORS or OPERATORS[kind] in ("//", "%") and term.args[1].is_negative:
        raise NotImplementedError(f"a size is computed as {term}")
    if kind == "Add":
        parts = sorted(term.args, key=lambda it: (it.could_extract_minus_sign(), it.is_number))
        signed = (("-", -it) if it.could_extract_minus_sign() else ("+", it) for it in parts[1:])
        return functools.reduce(lambda a, b: [b[0], a, inner(b[1])], signed, inner(parts[0]))
    return functools.reduce(lambda a, b: [OPERATORS[kind], a, b], map(inner, term.args))


def _ties(sizes: Sizes, counts: list[Any]) -> dict[Any, Any]:
    """Sizes that were equal stay so, since a function seldom checks all that its caller owes it.

    They may differ if they belong to one tensor, or if the function compares their tensors itself
    and passes each size on. `counts` are the grid's sizes and the arguments that are no strides.
    """
    replace, ties = sizes.environment.replace, {}
    classes = collections.defaultdict(list)
    for symbol, entry in sizes.symbols.items():
        classes[entry.seen, entry.is_stride].append(symbol)
    counted = set().union(*(it.free_symbols for it in counts))
    for (seen, _), members in classes.items():
        owners = collections.defaultdict(set)
        for symbol in members:
            owners[replace(symbol)].add(sizes.symbols[symbol].owner)
        everyone = set().union(*owners.values())
        is_checked = everyone in owners.values() and all(
            it in counted or it.is_number for it in owners
        )
        if seen in sizes.tied or len(everyone) > 1 and not is_checked:
            first = min(owners, key=lambda it: it.is_Symbol)
            ties.update(
                {it: first for it in owners if it.is_Symbol and it not in first.free_symbols}
            )
    return ties


def _with_fixed_rows(sizes: Sizes, ties: dict[Any, Any], counts: list[Any], ttir: str) -> Any:
    """A row's length that the launch does not pass on, and that a tile has, is taken to be fixed."""
    counted = set().union(*(it.xreplace(ties).free_symbols for it in counts))
    fixed = {}
    for _, tensor in sizes.inputs.values():
        length = _term(sizes, tensor.shape[-1]).xreplace(ties) if tensor.ndim > 1 else None
        if length in sizes.symbols and length not in counted:
            example = sizes.symbols[length].example
            if f"tensor<{example}xi32>" in ttir:
                fixed[length] = sympy.Integer(example)
    return {**{key: it.xreplace(fixed) for key, it in ties.items()}, **fixed}


def _exact_quotients(sizes: Sizes, terms: list[Any]) -> list[Any]:
    """One size that the function divides by another, as heads by groups, stays a multiple of it."""
    seen = {key: sympy.Integer(it.seen) for key, it in sizes.symbols.items()}
    parts = (it for term in terms for it in sympy.preorder_traversal(term))
    pairs = {it.args for it in parts if OPERATORS.get(type(it).__name__) == "//"}
    rests = (sympy.Mod(above, below) for above, below in pairs if below.free_symbols)
    return sorted((sympy.Eq(it, 0) for it in rests if it.xreplace(seen) == 0), key=str)


def _blocks(guards: list[Any]) -> dict[Any, int]:
    """The symbols that the guards make multiples of a number."""
    blocks: dict[Any, int] = {}
    for guard in guards:
        if guard.is_Equality and guard.rhs == 0 and OPERATORS.get(type(guard.lhs).__name__) == "%":
            size, block = guard.lhs.args
            if size.is_Symbol and block.is_Integer:
                blocks[size] = math.lcm(blocks.get(size, 1), int(block))
    return blocks


def _term(sizes: Sizes, value: Any) -> Any:
    if isinstance(value, torch.SymInt):
        return sizes.environment.replace(value.node.expr)
    return sympy.Integer(
        launches.integer(bool(value) if isinstance(value, torch.SymBool) else value)
    )


def family(sizes: Sizes, kernel: Any, grid: Sequence[Any], values: Sequence[Any]) -> Json:
    integers = [it for _, _, it in kernel.parameters(values) if isinstance(it, torch.SymInt)]
    counts = [_term(sizes, it) for it in [*grid, *integers] if id(it) not in sizes.strides]
    ties = _ties(sizes, counts)
    ties = _with_fixed_rows(sizes, ties, counts, kernel.ttir)
    blocks: dict[Any, Any] = {}

    def tied(term: Any) -> Any:
        return sizes.environment.replace(term).xreplace(ties).xreplace(blocks)

    names: dict[Any, Symbol] = {}
    for symbol, entry in sizes.symbols.items():
        if tied(symbol).is_Symbol:
            names.setdefault(tied(symbol), entry)
    # A size that must be whole blocks is easier to reason about as so many blocks.
    for symbol, block in _blocks([tied(it.expr) for it in sizes.environment.guards]).items():
        entry = names[symbol]
        name, example = f"({entry.name} // {block})", entry.example // block
        names[symbol] = dataclasses.replace(entry, name=name, example=example)
        blocks[symbol] = block * symbol
    numbers = {symbol: at for at, symbol in enumerate(names)}
    known = set().union(*(tied(it).free_symbols for it in counts))
    storages: dict[int, int] = {}
    companions = [f"`{sizes.context}`"] if sizes.context else []
    constants = list(kernel.src.constants.values())
    companions += [f"`{name}`" for name, it in sizes.integers.items() if it not in constants]

    def number(value: Any) -> Any:
        return _formula(tied(_term(sizes, value)), numbers)

    def tensor(name: str, value: Any) -> Json:
        storage = storages.setdefault(value.untyped_storage()._cdata, len(storages))
        shape = set().union(*(tied(_term(sizes, it)).free_symbols for it in value.shape))
        is_open = not isinstance(value, FakeTensor) or not shape <= known
        companions.extend([f"the shape of `{name}`"] * is_open)
        return {**launches.describe_tensor(value, storage, number), "is_sized_by_caller": is_open}

    launch = launches.describe(kernel, grid, values, number, tensor)
    asked = [it.expr for it in sizes.environment.guards]
    guards = dict.fromkeys(map(tied, asked + _exact_quotients(sizes, asked + counts)))
    return {
        "symbols": [{"name": it.name, "example": it.example} for it in names.values()],
        "inputs": [
            (name, launches.describe_tensor(it, 0, number)) for name, it in sizes.inputs.values()
        ],
        "guards": [_formula(it, numbers) for it in guards if it != sympy.true],
        "launch": launch,
        "companion": next(iter(companions), None),
    }
