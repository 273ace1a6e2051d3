"""Slices, feature weights, and getting a matrix's contents back."""

import numpy as np
import pytest

import isoboost as xgb
from isoboost.core import XGBoostError


def on(device, array):
    return array if device == "cpu" else pytest.importorskip("cupy").asarray(array)


def model_bytes(matrix, device="cpu", **params):
    return xgb.train({"max_depth": 3, "device": device, **params}, matrix, 3).save_raw()


def sample(rows=200, columns=37):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, columns)).astype(np.float32)
    y = (x[:, 0] + x[:, -1] > 0).astype(np.float32)
    x[rng.random(x.shape) < 0.1] = np.nan
    return x, y, rng


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_slice_is_the_matrix_of_those_rows(device, order):
    x, y, rng = sample()
    fields = {"label": y, "weight": rng.random(200), "base_margin": rng.normal(size=(200, 2))}
    names = [f"c{i}" for i in range(37)]
    whole = xgb.DMatrix(
        on(device, np.asarray(x, order=order)),
        feature_names=names,
        **{name: on(device, values) for name, values in fields.items()},
    )
    rows = rng.integers(0, 200, 150)
    direct = xgb.DMatrix(x[rows], feature_names=names, **{k: v[rows] for k, v in fields.items()})

    part = whole.slice(rows)

    for name in fields:
        np.testing.assert_array_equal(part.get_float_info(name), direct.get_float_info(name))
    params = {"objective": "multi:softprob", "num_class": 2}
    assert model_bytes(part, device, **params) == model_bytes(direct, device, **params)
    assert whole.slice([]).num_row() == 0


@pytest.mark.parametrize("max_bin", [16, 300])
def test_a_slice_of_bins_keeps_its_cuts(device, max_bin):
    x, y, rng = sample(400)
    whole = xgb.QuantileDMatrix(x, y, max_bin=max_bin, device=device)
    rows = rng.permutation(400)[:170]

    part = whole.slice(rows)

    direct = xgb.QuantileDMatrix(x[rows], y[rows], ref=whole, device=device)
    assert model_bytes(part, device) == model_bytes(direct, device)
    xgb.train({"device": device}, whole, 1, evals=[(part, "part")], verbose_eval=False)


def test_a_slice_keeps_queries_and_their_weights():
    x, y, _ = sample(9, 2)
    whole = xgb.DMatrix(x, y, group=[2, 0, 3, 4], weight=[1, 9, 2, 3])
    with pytest.raises(XGBoostError, match="allow_groups"):
        whole.slice([0, 1])

    part = whole.slice([5, 6, 7, 0, 1], allow_groups=True)

    assert (part.get_group().tolist(), part.get_weight().tolist()) == ([3, 2], [3, 1])
    mixed = xgb.DMatrix(x, y, qid=[7, 3, 7, 5, 3, 5, 7, 3, 5], weight=[1, 2, 3])
    assert mixed.get_uint_info("qid").tolist() == [2, 0, 2, 1, 0, 1, 2, 0, 1]
    assert mixed.slice([0, 1, 2], allow_groups=True).get_weight().tolist() == [1, 3]


@pytest.mark.parametrize(
    ("rows", "words"),
    [([0, 9], r"rindex\[1\] is 9"), ([-1], "is -1"), ([0.5], "whole"), ([True], "booleans")],
)
def test_a_slice_refuses_what_names_no_row(rows, words):
    with pytest.raises(XGBoostError, match=words):
        xgb.DMatrix(sample(9, 2)[0]).slice(rows)


def test_feature_weights_are_kept_and_checked():
    matrix = xgb.DMatrix(np.ones((2, 3)), feature_weights=[0, 1, 2])
    for bad, words in [
        ([1, 1], "3 columns"),
        ([1, -1, 1], r"\[1\] is -1"),
        ([1, 1, np.inf], "finite"),
        ([0, 0, 0], "positive"),
    ]:
        with pytest.raises(XGBoostError, match=words):
            matrix.set_info(feature_weights=bad)
    assert matrix.slice([1]).get_float_info("feature_weights").tolist() == [0, 1, 2]
    matrix.set_float_info("feature_weights", None)
    assert matrix.get_float_info("feature_weights").size == 0
