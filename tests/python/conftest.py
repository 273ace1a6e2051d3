"""Runs tests on each device, and skips those that need more GPUs than are usable."""

import os

import pytest

import isoboost
from placement_guard import PlacementGuard, gpus_needed


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def child_environment():
    """For another interpreter that imports this same isoboost."""
    return {**os.environ, "PYTHONPATH": os.path.dirname(isoboost.__path__[0])}


def pytest_addoption(parser):
    meaning = "run the tests whose place is I modulo N, for tools that cannot follow xdist"
    parser.addoption("--share", default="0/1", metavar="I/N", help=meaning)


def pytest_configure(config):
    config.pluginmanager.register(PlacementGuard(isoboost._base.library.kernel_launches))


@pytest.hookimpl(trylast=True)  # after the choice by marks, so that the shares are even
def pytest_collection_modifyitems(config, items):
    first, step = map(int, config.getoption("share").split("/"))
    items[:] = items[first::step]
    if os.environ.get("ISOBOOST_REQUIRE_GPU") == "1":
        return
    info = isoboost.build_info()
    reason = info["no_gpu_reason"] or "several GPUs are needed, but there is one"
    for item in items:
        if info["gpus"] < gpus_needed(item):
            item.add_marker(pytest.mark.skip(reason=reason))


def pytest_terminal_summary(terminalreporter):
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    for reason in sorted(set(reasons)):
        count, cause = reasons.count(reason), reason.removeprefix("Skipped: ")
        terminalreporter.write_line(f"{count} skipped, {cause}", yellow=True)
