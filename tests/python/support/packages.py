"""Packages that a test may need, and without which it is skipped."""

import os

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX links, modes or signals")


def import_xgboost(needs_3_4=False, needs_3_5=False):
    """Each flag asks for that release or a later one."""
    xgboost = pytest.importorskip("xgboost", reason="XGBoost is not installed")
    least = (3, 5) if needs_3_5 else (3, 4) if needs_3_4 else ()
    if tuple(map(int, xgboost.__version__.split(".")[:2])) < least:
        pytest.skip("XGBoost is older than {}.{}".format(*least))
    return xgboost


def on(device, array):
    return array if device == "cpu" else pytest.importorskip("cupy").asarray(array)
