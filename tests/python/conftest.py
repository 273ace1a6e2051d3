"""Runs tests on each device, and skips those that need a GPU where none is usable."""

import os

import pytest

import isoboost


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def child_environment():
    """For another interpreter that imports this same isoboost."""
    return {**os.environ, "PYTHONPATH": os.path.dirname(isoboost.__path__[0])}


def pytest_collection_modifyitems(items):
    info = isoboost.build_info()
    if info["gpus"] or os.environ.get("ISOBOOST_REQUIRE_GPU") == "1":
        return
    for item in items:
        if item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.skip(reason=f"no usable GPU: {info['no_gpu_reason']}"))


def pytest_terminal_summary(terminalreporter):
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    for reason in sorted(set(reasons)):
        count, cause = reasons.count(reason), reason.removeprefix("Skipped: ")
        terminalreporter.write_line(f"{count} skipped, {cause}", yellow=True)
