"""Units and outliers do not change what is learnt."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from samples import FEW_ROWS, MANY_ROWS, Sample, assert_same_model, integers, sample, trees_of

both_sizes = pytest.mark.parametrize("rows", [FEW_ROWS, MANY_ROWS])
UNPENALISED = {"lambda": 0, "min_child_weight": 0, "max_depth": 3}


@both_sizes
@pytest.mark.parametrize("scale", [2.0**-60, 2.0**60])
def test_label_units_only_scale_the_predictions(device, scale, rows):
    data = sample(rows=rows)
    scaled = replace(data, y=data.y * np.float32(scale))

    actual = scaled.train(2, max_depth=3, device=device).inplace_predict(data.x)

    assert_array_equal(actual, data.train(2, max_depth=3).inplace_predict(data.x) * scale)


@both_sizes
@pytest.mark.parametrize("scale", [2.0**-50, 2.0**50])
def test_weight_units_change_nothing_without_penalties(device, scale, rows):
    data = sample("binary", rows)
    scaled = replace(data, weight=data.weight * np.float32(scale))

    actual = scaled.train(2, **UNPENALISED, device=device).inplace_predict(data.x)

    assert_array_equal(actual, data.train(2, **UNPENALISED).inplace_predict(data.x))


@pytest.mark.parametrize("scale", [2.0**-120, 2.0**120])
def test_feature_units_change_nothing(device, scale):
    data = sample()
    scaled = replace(data, x=data.x * np.float32(scale))  # the small ones include subnormals

    actual = scaled.train(2, device=device).inplace_predict(scaled.x)

    assert_array_equal(actual, data.train(2).inplace_predict(data.x))


@both_sizes
@pytest.mark.parametrize(("label", "weight"), [(1e9, 1), (5, 1e9)])
def test_one_extreme_row_does_not_drown_the_rest(device, label, weight, rows):
    x = np.column_stack([integers(1, rows, 4), np.arange(rows) == 0])
    data = Sample(x, x[:, 0] / 10, np.ones(rows), None, {})
    data.y[0], data.weight[0] = label, weight

    model = data.train(3, **UNPENALISED, eta=1, base_score=0.5, device=device)

    assert_allclose(model.inplace_predict(x), data.y, rtol=1e-5, atol=1e-4)


def test_a_rare_class_is_learnt(device):
    rare = np.arange(MANY_ROWS) % 5000 == 0
    x = np.column_stack([integers(1, MANY_ROWS, 50), rare])
    data = Sample(x, rare, None, None, {"objective": "binary:logistic"})

    p = data.train(5, min_child_weight=0, max_depth=2, device=device).inplace_predict(x)

    assert p[rare].min() > 10 * p[~rare].max()


def test_saturated_probabilities_keep_leaves_finite(device):
    x, y = np.arange(4.0)[:, None], [0, 1, 0, 1]
    matrix = isoboost.DMatrix(x, y, base_margin=[200, -200, -200, 200])
    params = {"objective": "binary:logistic", **UNPENALISED, "device": device}

    model = isoboost.train(params, matrix, 3)

    assert np.isfinite(model.predict(matrix, output_margin=True)).all()


def test_rows_of_no_weight_have_no_say(device):
    data = sample(rows=200)
    data.weight[::2] = 0
    spoiled = replace(data, y=np.where(data.weight == 0, 1e6, data.y))

    assert_same_model(spoiled.train(device=device), data.train())


def test_the_largest_floats_are_ordinary_features(device):
    largest = np.finfo(np.float32).max
    x = np.array([[-largest], [-1], [0], [largest]], np.float32)
    data = Sample(x, np.arange(4), None, None, {})

    model = data.train(1, **UNPENALISED, eta=1, device=device)

    assert_allclose(model.inplace_predict(x), data.y, atol=1e-6)
    assert np.isfinite(trees_of(model)[0]["split_conditions"]).all()
    assert_allclose(model.inplace_predict([[-np.inf], [np.inf]]), [0, 3], atol=1e-6)


def test_overflowing_gradients_are_refused(device):
    data = Sample(np.eye(2), np.array([3e38, -3e38]), np.full(2, 1e30), None, {})

    with pytest.raises(isoboost.core.XGBoostError, match=r"(?i)gradient|finite"):
        data.train(2, device=device)


def test_a_feature_that_is_nearly_always_zero_keeps_its_detail(device):
    x = np.zeros(100_000)
    x[:400] = np.linspace(0.01, 1, 400)  # just too many values to keep them all
    y = np.sin(6 * x)

    model = isoboost.train({"device": device}, isoboost.DMatrix(x[:, None], y), 30)

    assert_allclose(model.inplace_predict(x[:400, None]), y[:400], atol=0.05)


def test_a_huge_label_does_not_drown_the_few_rows_that_have_weight(device):
    x = np.column_stack([np.arange(MANY_ROWS * 2) % 4, np.zeros(MANY_ROWS * 2)])
    y, weight = x[:, 0].copy(), np.arange(len(x)) < 700
    x[0, 1], y[0] = 1, 1e9
    params = {"base_score": 0, "eta": 1, "lambda": 0, "device": device}

    model = isoboost.train(params, isoboost.DMatrix(x, y, weight=weight), 1)

    assert_allclose(model.inplace_predict(x[1:700]), y[1:700], atol=1e-4)


def test_a_rare_class_keeps_its_share_of_the_probability(device):
    x, y = np.zeros((100_000, 1)), np.arange(100_000) < 30
    params = {"objective": "binary:logistic", "device": device}

    model = isoboost.train(params, isoboost.DMatrix(x, y), 30)

    assert model.inplace_predict(x[:1])[0] == pytest.approx(y.mean(), rel=1e-3)


def test_training_recovers_from_a_first_round_that_overflowed(device):
    x, y = np.arange(4.0)[:, None], np.array([3, 3, 3, -3.0])
    matrix = isoboost.DMatrix(x, y * 1e38)
    model = isoboost.Booster({"eta": 1, "lambda": 0, "device": device})
    with pytest.raises(ValueError, match="too large for float32"):
        model.update(matrix, 0)

    matrix.set_label(y)
    model.update(matrix, 0)

    assert_allclose(model.predict(matrix), y)
