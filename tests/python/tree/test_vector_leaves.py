"""Trees that serve all outputs, with and without a sketch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import assert_same_model, integers, sample, trees_of


def many_targets(rows=1501, targets=11):
    data = sample(rows=rows, categories=(5,))
    mixing = (integers(7, (6, targets), 9) - 4) / 4
    data.y = np.nan_to_num(data.x) @ mixing + integers(8, (rows, targets), 100) / 100
    return data


@pytest.mark.parametrize("sketch", [0, 1, 3])
@pytest.mark.parametrize("shape", [{}, {"grow_policy": "lossguide", "max_leaves": 12}])
def test_leaves_are_fitted_to_every_output(device, sketch, shape):
    data = many_targets()
    data.y[:, 0] *= 1e-12  # which must not be lost beside the others
    params = {"multi_strategy": "multi_output_tree", "sketch_outputs": sketch, **shape}
    matrix = data.matrix()

    model = isoboost.train({**params, "base_score": 0, "eta": 0.5, "device": device}, matrix, 1)

    assert len(trees_of(model)) == 1
    leaves, predictions = model.predict(matrix, pred_leaf=True), model.predict(matrix)
    assert len(np.unique(leaves)) >= 12
    for rows in (leaves == leaf for leaf in np.unique(leaves)):
        expected = 0.5 * (data.weight[rows] @ data.y[rows]) / (data.weight[rows].sum() + 1)
        assert_allclose(predictions[rows][0, 1:], expected[1:], atol=1e-5)
        assert_allclose(predictions[rows][0, 0], expected[0], atol=1e-17)
    assert_array_equal(predictions, model.inplace_predict(data.x))


def test_a_sketch_as_wide_as_the_outputs_is_no_sketch(device):
    data = many_targets()

    model = data.train(sketch_outputs=11, device=device)

    assert_same_model(model, data.train(multi_strategy="multi_output_tree"))


@pytest.mark.parametrize(("ratio", "sketch"), [(0.01, 1), (0.3, 3), (0.99, 10)])
def test_a_projection_ratio_is_a_sketch_of_that_share(ratio, sketch):
    data = many_targets(300)

    assert_same_model(data.train(multi_projection_ratio=ratio), data.train(sketch_outputs=sketch))
    with pytest.raises(XGBoostError, match=f"sketch_outputs is 2.*asks for {sketch};"):
        data.train(multi_projection_ratio=ratio, sketch_outputs=2)


def test_a_sketch_learns_nearly_as_well(device):
    data = many_targets()

    errors = [
        np.std(data.train(30, device=device, **params).inplace_predict(data.x) - data.y)
        for params in ({"sketch_outputs": 3}, {"multi_strategy": "multi_output_tree"})
    ]

    assert errors[0] < 1.15 * errors[1] < 0.3 * data.y.std()


def test_one_output_gets_plain_trees():
    data = sample()

    assert_same_model(
        data.train(multi_strategy="multi_output_tree", sketch_outputs=2), data.train()
    )


@pytest.mark.parametrize("sketch", [0, 2])
def test_an_overflow_in_any_output_is_refused(device, sketch):
    data = many_targets(rows=40)
    data.y[3, 7], data.weight[3] = 3e38, 100

    with pytest.raises(XGBoostError, match="too large for float32"):
        data.train(1, multi_strategy="multi_output_tree", sketch_outputs=sketch, device=device)


@pytest.mark.parametrize("form", ["json", "ubj"])
def test_xgboost_predicts_the_same_from_the_file(form):
    xgboost = import_xgboost()
    data = sample("multiclass")
    model = data.train(sketch_outputs=2)

    theirs = xgboost.Booster(model_file=model.save_raw(form))

    assert_allclose(theirs.inplace_predict(data.x), model.inplace_predict(data.x), atol=1e-6)
