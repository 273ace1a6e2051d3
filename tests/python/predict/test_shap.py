"""SHAP values against their definition, and against XGBoost on the same file."""

import copy
import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from forests import KINDS, Forest, contributions, interactions
from isoboost import DMatrix
from isoboost.core import XGBoostError
from isoboost.interpret import shap_values
from samples import sample

GPU_ROWS = 261  # fewer stay on the CPU


def repeated(array, rows=GPU_ROWS):
    return np.resize(array, (rows, *array.shape[1:]))


@pytest.mark.parametrize("kind", KINDS)
def test_contributions_and_interactions_are_shapley_values(device, kind):
    forest = Forest(**KINDS[kind])
    x = forest.rows(7)
    model, matrix, games = forest.booster(device), DMatrix(repeated(x)), list(map(forest.game, x))
    for option, exact in ("pred_contribs", contributions), ("pred_interactions", interactions):
        actual = model.predict(matrix, strict_shape=True, **{option: True})
        assert_allclose(actual, repeated(np.array(list(map(exact, games)))), atol=3e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_values_with_a_background_are_shapley_values(device, kind):
    forest = Forest(**KINDS[kind])
    x, background = forest.rows(3), forest.rows(3, seed=1)
    values, bias = shap_values(forest.booster(device), repeated(x), X_background=background)
    expected = repeated(np.array([contributions(forest.game(row, background)) for row in x]))
    expected = expected[:, 0] if forest.outputs == 1 else expected
    assert_allclose(values, expected[..., :-1], atol=3e-6)
    assert_allclose(bias, expected[..., -1], atol=3e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_approximate_contributions_follow_the_rows_own_path(device, kind):
    forest = Forest(**KINDS[kind])
    x, nothing = forest.rows(3), np.zeros((1, forest.features), bool)
    expected = np.zeros((3, forest.outputs, forest.features + 1))
    expected[..., -1] = 0.5
    for row, out in zip(x, expected, strict=True):
        for node, weight, outputs in forest.parts():
            before, feature = 0, -1
            while node:
                mean = weight * node.mean(row, nothing)[0]
                out[outputs, feature] += mean - before
                before, feature = mean, node.feature
                node = node.children and node.children[node.side(row[feature])]
    model, options = forest.booster(device), {"approx_contribs": True, "strict_shape": True}
    actual = model.predict(DMatrix(repeated(x, 4100)), pred_contribs=True, **options)
    assert_allclose(actual, repeated(expected, 4100), atol=3e-6)
    square = model.predict(DMatrix(x), pred_interactions=True, **options)
    assert_array_equal(square, actual[:3, ..., None] * np.eye(forest.features + 1))


@pytest.mark.parametrize("features", [8, 9, 17, 70])  # around each larger quadrature rule
def test_values_add_up_to_the_margin_at_any_depth(device, features):
    forest = Forest(features=features, splits=2 * features, chain=True)
    x = repeated(forest.rows(30))
    x[::2] = 1  # these reach the deepest leaf
    base = np.arange(GPU_ROWS, dtype=np.float32) / GPU_ROWS
    model, matrix = forest.booster(device), DMatrix(x, base_margin=base)
    for rounds in (0, 0), (2, 3):
        margins = model.predict(matrix, output_margin=True, iteration_range=rounds)
        values = model.predict(matrix, pred_contribs=True, iteration_range=rounds)
        assert_allclose(values.sum(axis=1), margins, atol=1e-5)
    values, bias = shap_values(model, matrix, X_background=forest.rows(4, seed=1) * 3)
    assert_allclose(values.sum(axis=1) + bias, model.predict(matrix), atol=1e-5)


def test_values_do_not_depend_on_the_device_the_threads_or_the_other_rows(device):
    data = sample("multiclass", rows=GPU_ROWS, categories=[9])
    model = data.train()
    for option in "pred_contribs", "pred_interactions":
        model.set_param({"device": "cpu", "nthread": 1})
        expected = model.predict(data.rows(slice(5, 40)).matrix(), **{option: True})
        model.set_param({"device": device, "nthread": 3})
        for kind in DMatrix, isoboost.QuantileDMatrix:
            assert_array_equal(model.predict(data.matrix(kind), **{option: True})[5:40], expected)


def explanations(forest, device, x):
    model = forest.booster(device)
    return [
        model.predict(DMatrix(x), pred_contribs=True)[..., :-1],
        model.predict(DMatrix(x), pred_interactions=True)[..., :-1, :-1],
        shap_values(model, x, X_background=forest.rows(5, seed=1))[0],
    ]


def scale_leaves(tree, factor):
    for node in tree:
        node.value = node.value * np.float32(factor)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "rows"),
    [
        ({"rounds": 150}, 4000),  # a thread takes several trees
        ({"features": 60, "splits": 50, "outputs": 3}, 1000),  # the sums pass the cache's size
        ({"features": 20, "splits": 40, "chain": True}, 300),  # the frames pass shared memory's
    ],
)
def test_a_gpu_gives_the_bits_of_the_cpu_however_it_divides_the_trees(shape, rows):
    forest = Forest(**shape)
    x = forest.rows(rows)
    for actual, expected in zip(
        explanations(forest, "cuda", x), explanations(forest, "cpu", x), strict=True
    ):
        assert_array_equal(actual, expected)


def test_large_trees_that_cancel_leave_the_values_of_the_others(device):
    forest = Forest(rounds=1)
    x = forest.rows(GPU_ROWS)
    expected = explanations(forest, device, x)
    forest = Forest(rounds=3)
    forest.trees[1] = copy.deepcopy(forest.trees[2])
    scale_leaves(forest.trees[1], 1e4)
    scale_leaves(forest.trees[2], -1e4)
    for actual, alone in zip(explanations(forest, device, x), expected, strict=True):
        assert_allclose(actual, alone, atol=1e-6)


def test_each_output_keeps_its_precision_beside_a_far_larger_one(device):
    forest, factors = Forest(outputs=2, vector=True), [2.0**-40, 2.0**40]
    x = forest.rows(GPU_ROWS)
    expected = explanations(forest, device, x)
    for tree in forest.trees:
        scale_leaves(tree, factors)
    for actual, unscaled in zip(explanations(forest, device, x), expected, strict=True):
        for output, factor in enumerate(factors):
            assert_array_equal(actual[:, output], unscaled[:, output] * factor)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_xgboost_agrees_on_the_same_file(task):
    xgboost = pytest.importorskip("xgboost")
    data = sample(task, rows=600, features=9, categories=[3, 30])
    model, few = data.train(4, max_depth=9), data.rows(slice(25))
    peer = xgboost.Booster({"nthread": 1}, model_file=model.save_raw())
    for options in (
        {"pred_leaf": True, "strict_shape": True},
        {"pred_contribs": True},
        {"pred_contribs": True, "iteration_range": (0, 2), "strict_shape": True},
        {"pred_contribs": True, "approx_contribs": True},
        {"pred_interactions": True},
    ):
        expected = peer.predict(few.matrix(xgboost.DMatrix, enable_categorical=True), **options)
        actual = model.predict(few.matrix(), **options)
        assert actual.shape == expected.shape
        assert_allclose(actual, expected, atol=1e-4)


def test_columns_of_rows_and_background_are_matched_by_name():
    pandas = pytest.importorskip("pandas")
    data = sample(rows=200)
    frame = pandas.DataFrame(data.x, columns=list("abcde"))
    model = isoboost.train({}, DMatrix(frame, data.y), 2)
    expected, _ = shap_values(model, frame, X_background=frame[:9])
    actual, _ = shap_values(model, frame[list("edcba")], X_background=frame[list("badce")][:9])
    assert_array_equal(actual, expected)


def test_an_estimator_lends_its_missing_marker_and_best_iteration():
    pytest.importorskip("sklearn")
    data = sample(rows=200)
    x = np.nan_to_num(data.x, nan=-9)
    model = isoboost.XGBRegressor(n_estimators=4, missing=-9).fit(x, data.y)
    model.get_booster().best_iteration = 1
    values, bias = shap_values(model, x)
    margins = model.get_booster().inplace_predict(data.x, iteration_range=(0, 2))
    assert_allclose(values.sum(axis=1) + bias, margins, atol=1e-5)


TREE_EXPLAINER = """
import numpy as np
import isoboost
isoboost.install_as_xgboost()
import shap

x = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
y = x[:, 0] + x[:, 1] * x[:, 2]
classes = isoboost.XGBClassifier(n_estimators=3).fit(x, np.digitize(y, [-1, 1]))
for model in isoboost.train({}, isoboost.DMatrix(x, y), 3), classes:
    for background in None, x[100:120]:
        explainer = shap.TreeExplainer(model, background)
        theirs = explainer.shap_values(x[:9])
        values, bias = isoboost.interpret.shap_values(model, x[:9], X_background=background)
        np.testing.assert_allclose(np.moveaxis(theirs, 1, -1), values, atol=1e-5)
        # Given a background, shap's own expected value is right for the first class only.
        outputs = slice(None if background is None else 1)
        expected = np.atleast_1d(explainer.expected_value)[outputs]
        np.testing.assert_allclose(expected, np.atleast_1d(bias[0])[outputs], atol=1e-5)
        margins = model.get_booster() if model is classes else model
        margins = margins.inplace_predict(x[:9], predict_type="margin")
        np.testing.assert_allclose(values.sum(axis=-1) + bias, margins, atol=1e-5)
"""


def test_the_shap_package_explains_our_models(child_environment):
    if importlib.util.find_spec("shap") is None:
        pytest.skip("shap is not installed")
    subprocess.run([sys.executable, "-c", TREE_EXPLAINER], env=child_environment, check=True)


def test_trees_without_covers_need_a_background():
    forest = Forest()
    for node in forest.trees[2]:
        node.cover = 0
    model, x = forest.booster(), forest.rows(2)
    with pytest.raises(XGBoostError, match="tree 2 has no sum_hessian"):
        shap_values(model, x)
    assert_allclose(shap_values(model, x, X_background=x[:1])[0][0], 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, x: shap_values(m, x, X_background=x[:0]), "X_background has 0 rows"),
        (lambda m, x: shap_values(m, x, X_background=x[:, :2]), "number of columns"),
        (lambda m, x: shap_values(m, DMatrix(x), missing=0), "missing is 0"),
        (lambda m, x: shap_values(m, x, iteration_range=(0, 9)), "iteration_range"),
        (lambda m, x: shap_values("model", x), "model is of type str"),
        (lambda m, x: shap_values(isoboost.Booster(), x), "not been trained"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    forest = Forest()
    with pytest.raises(XGBoostError, match=message):
        call(forest.booster(), forest.rows(3))
