"""Fails the test whose launch had a defect."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from kernelproof import runtime

if TYPE_CHECKING:
    import pytest


def install() -> None:
    """Adds this module to pytest's own plugins, which also load where others are turned off."""
    import pluggy

    pluggy.HookimplMarker("pytest")(hookwrapper=True, trylast=True)(pytest_runtest_makereport)
    config: Any = sys.modules["_pytest.config"]
    config.default_plugins = (*config.default_plugins, __name__)


def pytest_collection_finish() -> None:
    """What importing the test files launched is no test's fault. The report still has it."""
    runtime.ask("torch defects")


def pytest_runtest_makereport() -> Generator[None, Any, None]:
    report: pytest.TestReport = (yield).get_result()
    defects = runtime.ask("torch defects")
    if defects and report.failed:
        report.sections.append(("kernelproof", defects))
    elif defects:
        report.outcome, report.longrepr = "failed", defects
