"""Builds `bridge.cpp` once for each PyTorch, and loads it before PyTorch's Python module."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from kernelproof import runtime

TESTED = "2.13 and 2.16"
SOURCE = Path(__file__).with_suffix(".cpp")


def refusal(why: str) -> ImportError:
    version = sys.modules["torch"].__version__
    return ImportError(
        f"kernelproof is tested with PyTorch {TESTED}, and cannot use {version}: {why}"
    )


def _home() -> Path:
    """The folder with PyTorch's `lib` and `include`. In conda's package, a link leads there."""
    core = Path(sys.modules["torch"].__path__[0], "lib", "libtorch_cpu.so")
    return core.resolve().parent.parent


def _build(home: Path, library: Path) -> None:
    print("kernelproof: adapting to this PyTorch, which is needed once", file=sys.stderr)
    library.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        built, libraries = Path(folder, library.name), home / "lib"
        command = [str(runtime.nvcc()), "-std=c++20", "-shared", str(SOURCE), "-o", str(built)]
        command += [f"-I{home}/include", f"-L{libraries}", "-ltorch", "-ltorch_cpu", "-lc10"]
        command += ["-Xlinker", f"-rpath={libraries}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise refusal(f"it lacks an interface that is needed.\n{done.stderr}")
        os.replace(built, library)


def key(*parts: str) -> str:
    """A name for what is built from `parts` for this PyTorch."""
    core = (_home() / "lib" / "libtorch_cpu.so").stat()
    text = repr((_home(), core.st_size, core.st_mtime_ns, parts))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@functools.cache
def load() -> ctypes.CDLL:
    library = Path(runtime.setting("BUILDS"), f"bridge-{key(SOURCE.read_text())}.so")
    if not library.exists():
        _build(_home(), library)
    runtime.client()
    return ctypes.CDLL(str(library))
