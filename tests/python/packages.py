"""Packages that a test may need, and without which it is skipped."""

import pytest


def import_xgboost(needs_3_4=False):
    xgboost = pytest.importorskip("xgboost", reason="XGBoost is not installed")
    if needs_3_4 and not xgboost.__version__.startswith("3.4."):
        pytest.skip("XGBoost is not 3.4")
    return xgboost


def on(device, array):
    return array if device == "cpu" else pytest.importorskip("cupy").asarray(array)
