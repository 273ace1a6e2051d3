"""Constraints hold in predictions, and shape trees as they do XGBoost's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import isoboost
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import MANY_ROWS, assert_same_model, sample


@pytest.mark.parametrize(
    "params",
    [{}, {"grow_policy": "lossguide", "max_leaves": 30, "max_depth": 0}, {"max_delta_step": 0.3}],
)
def test_predictions_follow_monotone_constraints_exactly(device, params):
    data = sample(rows=MANY_ROWS, categories=(7,))
    data.y = data.y + np.sin(6 * np.nan_to_num(data.x[:, 0])) - np.nan_to_num(data.x[:, 1]) ** 3

    model = data.train(8, monotone_constraints=(1, -1), device=device, **params)

    for feature, direction in [(0, 1), (1, -1)]:
        grid = np.repeat(data.x[:50], 80, axis=0)
        grid[:, feature] = np.tile(np.linspace(-2, 2, 80), 50)
        steps = direction * np.diff(model.inplace_predict(grid).reshape(50, 80))
        assert steps.min() >= 0
        assert steps.sum(axis=1).mean() > 0.1


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("step", [5, -5])
@pytest.mark.parametrize("values", [1, 3, 40])
def test_missing_values_part_from_all_others_in_either_direction(device, direction, step, values):
    """Also below the root, in a node that lacks the feature's lowest value."""
    column = np.r_[-1, np.arange(values), np.nan]
    x = np.column_stack([column, column == -1])
    y = np.r_[-100 * direction, np.zeros(values), step]
    params = {"monotone_constraints": (direction,), "eta": 1, "lambda": 0, "device": device}

    for rows, depth in [(slice(1, None), 1), (slice(None), 2)]:
        matrix = isoboost.DMatrix(x[rows], y[rows])
        model = isoboost.train({**params, "max_depth": depth}, matrix, 1)
        assert_allclose(model.predict(matrix), y[rows], atol=1e-4)


def test_constraints_may_name_their_features(device):
    data = sample()
    matrix = isoboost.DMatrix(pd.DataFrame(data.x, columns=['a"', "é", "c", "d", "e"]), data.y)
    by_name = {
        "monotone_constraints": {"c": -1, 'a"': np.int64(1)},
        "interaction_constraints": [['a"', "c"], ["é", 4]],
    }
    by_place = {"monotone_constraints": "(1,0,-1)", "interaction_constraints": "[[0,2],[1,4]]"}

    named, placed = (
        isoboost.train({**p, "device": device}, matrix, 2) for p in (by_name, by_place)
    )

    assert_same_model(named, placed)


def test_a_changed_constraint_applies_to_the_next_round(device):
    data = sample()
    matrix = data.matrix()
    model = isoboost.Booster({"device": device}, [matrix])
    model.update(matrix, 0)
    apart = {"interaction_constraints": [[0], [1]]}
    expected = isoboost.train(apart, matrix, 1, xgb_model=model.save_raw())

    model.set_param(apart)
    model.update(matrix, 1)

    assert_same_model(model, expected)
    model.set_param("monotone_constraints", [-1])
    with pytest.raises(XGBoostError, match="tree 0 of the model to continue breaks"):
        model.update(matrix, 2)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"monotone_constraints": (2,)}, r"monotone_constraints' is '\[2\]'.*-1, 0 or 1"),
        ({"monotone_constraints": "up"}, "monotone_constraints' is 'up'"),
        ({"monotone_constraints": {"f": 0.5}}, "-1, 0 or 1"),
        ({"monotone_constraints": (0,) * 7}, "feature 6, but the data has features 0 to 5"),
        ({"monotone_constraints": {"age": 1}}, "'age', but the data has no feature names"),
        ({"monotone_constraints": (0, 0, 0, 0, 0, 1)}, "column 5, but categories have no order"),
        ({"interaction_constraints": [0, 1]}, "list of lists"),
        ({"interaction_constraints": [[0, -1]]}, "feature -1, but"),
    ],
)
def test_a_bad_constraint_is_refused(params, message):
    data = sample(rows=50, categories=(3,))
    data.y = np.column_stack([data.y] * 3)

    with pytest.raises(XGBoostError, match=message):
        data.train(1, **params)


@pytest.mark.parametrize(
    ("task", "params"),
    [
        ("regression", {"monotone_constraints": "(1,-1,0,1,0)"}),
        ("regression", {"monotone_constraints": "(-1,1,1,0,-1)"}),
        ("regression", {"interaction_constraints": "[[0,1],[2,4],[0,3]]"}),
        ("regression", {"max_delta_step": 0.8, "max_depth": 2}),
        ("binary", {"grow_policy": "lossguide", "max_leaves": 23, "max_depth": 0}),
        ("regression", {"max_leaves": 11}),
        ("multiclass", {"num_parallel_tree": 2}),
        ("multiclass", {"multi_strategy": "multi_output_tree", "min_child_weight": 0}),
    ],
)
@pytest.mark.parametrize("gaps", [False, True])
def test_trees_equal_xgboosts(task, params, gaps):
    xgboost = import_xgboost(needs_3_5=task == "multiclass")
    data = sample(task, 3000, gaps=gaps)
    x = np.round(data.x * 4)
    params = {**data.params, "max_depth": 4, "base_score": 0.5, "nthread": 1, **params}

    ours, theirs = (
        library.train(params, library.DMatrix(x, data.y, weight=data.weight), 2).inplace_predict(x)
        for library in (isoboost, xgboost)
    )

    assert_allclose(ours, theirs, atol=1e-5)


def opposed_targets():
    """The first follows the constraints (1, -1), the second goes against them, the third wavers."""
    data = sample(categories=(7,))
    x = np.nan_to_num(data.x)
    data.y = np.column_stack([data.y - x[:, 1], x[:, 1] - data.y, x[:, 0] + np.sin(6 * x[:, 0])])
    return data


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"sketch_outputs": 2},
        {"grow_policy": "lossguide", "max_leaves": 12, "max_delta_step": 0.5},
        {"num_parallel_tree": 3, "eta": 1, "subsample": 0.7, "objective": "reg:pseudohubererror"},
    ],
)
def test_every_output_of_vector_leaves_follows_monotone_constraints(device, params):
    data = opposed_targets()
    params = {**params, "multi_strategy": "multi_output_tree", "monotone_constraints": (1, -1)}

    model = data.train(5, **params, device=device)

    for feature, direction in [(0, 1), (1, -1)]:
        grid = np.repeat(data.x[:50], 80, axis=0)
        grid[:, feature] = np.tile(np.linspace(-2, 2, 80), 50)
        steps = direction * np.diff(model.inplace_predict(grid).reshape(50, 80, 3), axis=1)
        assert steps.min() >= 0
        assert steps[..., 0].sum(axis=1).mean() > 0.5
    assert_same_model(data.train(5, **params, device="cpu:0,0,0", max_cached_hist_node=7), model)
    start = data.train(2, **params).save_raw()
    assert_same_model(isoboost.train(params, data.matrix(), 3, xgb_model=start), model)


def test_monotone_vector_leaves_are_xgboosts():
    xgboost = import_xgboost(needs_3_5=True)
    data = opposed_targets()
    x = np.round(np.nan_to_num(data.x[:, :5]) * 8)  # so that both libraries bin alike
    params = {
        "multi_strategy": "multi_output_tree",
        "monotone_constraints": (1, -1),
        "max_depth": 3,
    }

    ours = isoboost.train(params, isoboost.DMatrix(x, data.y), 3)

    theirs = xgboost.train(params, xgboost.DMatrix(x, data.y), 3)
    assert_allclose(ours.inplace_predict(x), theirs.inplace_predict(x), atol=1e-5)


def test_vector_leaves_that_break_a_constraint_cannot_be_continued_under_it():
    data = opposed_targets()
    model = data.train(1, multi_strategy="multi_output_tree")

    with pytest.raises(XGBoostError, match="tree 0 of the model to continue"):
        isoboost.train({"monotone_constraints": (1,)}, data.matrix(), 1, xgb_model=model)
