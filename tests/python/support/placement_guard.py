"""A test's mark chooses the machines that run it, so it must agree with what the test does."""

import pytest


def gpus_needed(item):
    return 2 if item.get_closest_marker("mgpu") else 1 if item.get_closest_marker("gpu") else 0


class PlacementGuard:
    """A pytest plugin. A test's fixtures count as part of it, and its child processes do not."""

    def __init__(self, count_launches):
        self.count_launches = count_launches

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self):
        self.before = self.count_launches()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        result = yield  # raises if the test failed or skipped itself
        launched = self.count_launches() > self.before
        if gpus_needed(item) and not launched:
            pytest.fail("This test is marked for a GPU but launched no kernel", pytrace=False)
        if launched and not gpus_needed(item):
            pytest.fail("This test launched a kernel: mark it gpu", pytrace=False)
        return result
