"""The guard fails tests whose mark disagrees with what they do."""

import pytest

import isoboost
from placement_guard import PlacementGuard
from samples import sample

PROBES = """
import pytest

def test_unmarked_idles(): pass
def test_unmarked_launches(pytestconfig): pytestconfig.launch()
@pytest.mark.gpu
def test_gpu_idles(): pass
@pytest.mark.gpu
def test_gpu_launches(pytestconfig): pytestconfig.launch()
@pytest.mark.mgpu
def test_mgpu_idles(): pass
"""


def expect_misplaced_probes_to_fail(pytester, launch, count_launches):
    class Launcher:
        def pytest_configure(self, config):
            config.launch = launch

    pytester.makeini("[pytest]\nmarkers =\n  gpu\n  mgpu")
    pytester.makepyfile(PROBES)

    passed, _, failed = pytester.inline_run(
        plugins=[Launcher(), PlacementGuard(count_launches)]
    ).listoutcomes()

    assert [test.head_line for test in passed] == ["test_unmarked_idles", "test_gpu_launches"]
    assert {test.head_line: test.longreprtext for test in failed} == {
        "test_unmarked_launches": "This test launched a kernel: mark it gpu",
        "test_gpu_idles": "This test is marked for a GPU but launched no kernel",
        "test_mgpu_idles": "This test is marked for a GPU but launched no kernel",
    }


def test_both_mistakes_are_caught(pytester):
    launches = []

    expect_misplaced_probes_to_fail(pytester, lambda: launches.append(1), lambda: len(launches))


@pytest.mark.gpu
def test_both_mistakes_are_caught_with_real_kernels(pytester):
    expect_misplaced_probes_to_fail(
        pytester,
        lambda: sample(rows=100).train(1, device="cuda"),
        isoboost._base.library.kernel_launches,
    )


def test_the_guard_watches_this_run(pytestconfig):
    plugins = pytestconfig.pluginmanager.get_plugins()

    assert any(isinstance(plugin, PlacementGuard) for plugin in plugins)
