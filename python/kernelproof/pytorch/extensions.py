"""Has `torch.utils.cpp_extension` build with `kernelproof nvcc`, apart from what it builds for a GPU."""

from __future__ import annotations

import ast
import functools
import inspect
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any
from unittest import mock

from kernelproof import runtime
from kernelproof.pytorch import bridge

REPLACED = "_write_ninja_file _get_cuda_arch_flags _check_cuda_version _get_build_directory"


def _located(source: str, file: str) -> str:
    """Makes findings name the lines of the Python file, if that has `source` as a string."""
    nodes = ast.walk(ast.parse(Path(file).read_bytes())) if os.path.isfile(file) else []
    for node in nodes:
        if isinstance(node, ast.Constant) and node.value == source and node.end_lineno:
            # A backslash may hide the first line break, so this counts from the end.
            line = node.end_lineno - source.count("\n")
            if line - node.lineno in (0, 1):
                return f"#line {line} {json.dumps(file, ensure_ascii=False)}\n{source}"
    return source


def install() -> None:
    module: Any = sys.modules["torch.utils.cpp_extension"]
    for name in REPLACED.split():
        if not hasattr(module, name):
            raise bridge.refusal(f"it has no `torch.utils.cpp_extension.{name}`")
    write_ninja_file, load_inline = module._write_ninja_file, module.load_inline

    def write_with_our_compiler(*given: Any, **named: Any) -> None:
        """The C++ files beside a kernel may call the runtime, so they need our headers too."""
        compiler = str(runtime.nvcc()) if named.get("with_cuda") else module.get_cxx_compiler()
        with mock.patch.object(module, "get_cxx_compiler", lambda: compiler):
            write_ninja_file(*given, **named)

    def arch_flags(flags: list[str] | None = None) -> list[str]:
        names_one = any(it.startswith(("-arch", "-gencode", "--gpu-arch")) for it in flags or [])
        return [] if names_one else [f"-arch={runtime.setting('ARCH')}"]

    def build_directory(name: str, verbose: bool) -> str:
        # Two scripts often give their extensions the same name.
        script = os.path.abspath(getattr(sys.modules["__main__"], "__file__", ""))
        folder = Path(
            runtime.setting("BUILDS"), bridge.key(runtime.setting("RELEASE"), script), name
        )
        folder.mkdir(parents=True, exist_ok=True)
        return str(folder)

    @functools.wraps(load_inline)
    def load_with_lines(*given: Any, **named: Any) -> Any:
        bound = inspect.signature(load_inline).bind(*given, **named)
        sources = bound.arguments.get("cuda_sources") or []
        file = os.path.abspath(traceback.extract_stack(limit=2)[0].filename)
        listed = [sources] if isinstance(sources, str) else sources
        bound.arguments["cuda_sources"] = [_located(source, file) for source in listed]
        return load_inline(*bound.args, **bound.kwargs)

    module.CUDA_HOME = runtime.setting("TOOLKIT")
    module._write_ninja_file = write_with_our_compiler
    module._get_cuda_arch_flags = arch_flags
    module._check_cuda_version = lambda *_: None
    module._get_build_directory = build_directory
    module.load_inline = load_with_lines
