"""Adapts each library as it is imported. Every Python that the program starts runs this."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import ModuleType

# For a library's module, the function of ours that is called just before it is imported.
BEFORE = {"torch._C": "pytorch.bridge:load"}
# Likewise just after.
AFTER = {
    "torch": "pytorch.device:install",
    "torch.utils.cpp_extension": "pytorch.extensions:install",
    "triton": "triton.driver:install",
    "_pytest.config": "pytest_plugin:install",
}


def _call(row: str) -> None:
    module, function = row.split(":")
    getattr(importlib.import_module(f"kernelproof.{module}"), function)()


class _Loader:
    """Has a module's own loader load it."""

    def __init__(self, spec: importlib.machinery.ModuleSpec) -> None:
        assert spec.loader
        self._own = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._own, name)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType | None:
        if spec.name in BEFORE:
            _call(BEFORE.pop(spec.name))
        return self._own.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        name = module.__spec__.name
        module.__spec__.loader = module.__loader__ = self._own
        self._own.exec_module(module)
        if name in AFTER:
            _call(AFTER.pop(name))


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in BEFORE and name not in AFTER:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (it.find_spec(name, path, target) for it in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
    # Our `sitecustomize` hides the one that this Python may have.
    ours = os.path.dirname(os.path.dirname(__file__))
    others = [folder for folder in sys.path if folder != ours]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
