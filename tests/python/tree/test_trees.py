"""The trees are those that the split rule defines."""

import functools
import itertools
from dataclasses import asdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
import reference
from samples import MANY_ROWS, TASKS, integers, sample, trees_of

CASES = {  # the rule, the data
    "plain": ({}, {"weighted": False, "gaps": False}),
    "missing": ({}, {"weighted": False}),
    "weights": ({}, {}),
    "no-lambda": ({"reg_lambda": 0}, {}),
    "lambda": ({"reg_lambda": 20, "eta": 0.8}, {}),
    "alpha": ({"reg_alpha": 2}, {}),
    "gamma": ({"gamma": 3}, {}),
    "min-child-weight": ({"min_child_weight": 7}, {"weighted": False}),
    "unlimited-depth": ({"max_depth": 0, "min_child_weight": 3}, {}),
    "one-hot": ({"max_cat_to_onehot": 4}, {"categories": (3, 3)}),
    "wide-one-hot": ({"max_cat_to_onehot": 10}, {"categories": (9, 9)}),
    "sorted-categories": ({"max_cat_to_onehot": 4}, {"categories": (4, 12)}),
    "few-sorted-categories": (
        {"max_cat_to_onehot": 4, "max_cat_threshold": 3, "max_depth": 2},
        {"categories": (12, 9)},
    ),
    "unsupported-categories": ({}, {"categories": (4, 12)}),
    "supported-categories": ({}, {"categories": (9, 12), "rows": 900}),
    "max-delta-step": ({"max_delta_step": 0.6, "reg_alpha": 0.5, "max_depth": 2}, {}),
    "monotone": ({"monotone_constraints": (1, -1)}, {"categories": (5,)}),
    "interactions": ({"interaction_constraints": ((0, 1), (1, 3))}, {"categories": (5,)}),
    "best-first": ({"grow_policy": "lossguide", "max_leaves": 9, "max_depth": 0}, {}),
    "best-first-shallow": ({"grow_policy": "lossguide", "max_leaves": 6, "max_depth": 3}, {}),
    "shallowest-first": ({"max_leaves": 6}, {}),
    "one-leaf": ({"max_leaves": 1}, {}),
}
VECTORS = {"multi_strategy": "multi_output_tree"}
VECTOR_CASES = {
    "vectors": (VECTORS, {}),
    "vectors-penalties": ({**VECTORS, "reg_alpha": 1, "gamma": 2, "min_child_weight": 4}, {}),
    "vectors-max-delta-step": ({**VECTORS, "max_delta_step": 0.5, "max_depth": 2}, {}),
    "vectors-categories": (
        {**VECTORS, "max_cat_to_onehot": 4, "max_cat_threshold": 4},
        {"categories": (3, 12)},
    ),
    "vectors-supported-categories": (VECTORS, {"categories": (9, 12), "rows": 900}),
    "vectors-best-first": (
        {**VECTORS, "grow_policy": "lossguide", "max_leaves": 9, "max_depth": 0},
        {"categories": (6,)},
    ),
    "vectors-interactions": ({**VECTORS, "interaction_constraints": ((0, 1),)}, {}),
}


@functools.cache
def reference_run(task, case):
    rule, shape = (CASES | VECTOR_CASES)[case]
    data = sample(task, **{"rows": 160, "features": 3, **shape})
    data.x = np.round(data.x * 4) / 4  # fewer candidates for the slow grower
    # Distinct margins keep different splits from tying, which float64 would settle by rounding.
    margins = integers(5, (len(data.y), data.params.get("num_class", 1)), 2**16) / 2**15 - 1
    rule = reference.Rule(**rule)
    return data, rule, margins, *reference.boost(rule, data, margins, rounds=2)


@pytest.mark.parametrize(
    ("task", "case"),
    [
        *(pair for pair in itertools.product(TASKS, CASES) if pair != ("multiclass", "monotone")),
        *itertools.product(["multiclass"], VECTOR_CASES),
    ],
)
def test_trees_equal_the_reference_growers(device, task, case):
    data, rule, start, expected_trees, expected_margins = reference_run(task, case)
    matrix = data.matrix(base_margin=start)

    model = isoboost.train({**data.params, **asdict(rule), "device": device}, matrix, 2)

    for tree, expected in zip(trees_of(model), expected_trees, strict=True):
        actual = reference.read_tree(tree, data.x)
        assert len(actual) == len(tree["left_children"])
        assert actual.keys() == expected.keys()
        assert_allclose([actual[rows] for rows in expected], [*expected.values()], 1e-4, 1e-5)
    margins = model.predict(matrix, output_margin=True, strict_shape=True)
    assert_allclose(margins, expected_margins, atol=1e-5)


@pytest.mark.parametrize("task", TASKS)
def test_narrow_gradients_stay_close_to_the_reference(device, task):
    data = sample(task, rows=MANY_ROWS, features=2, categories=(5,))
    data.x = np.round(data.x * 2) / 2
    start = np.zeros((MANY_ROWS, data.params.get("num_class", 1)))
    rule = reference.Rule(max_depth=2)
    matrix = data.matrix(base_margin=start)

    model = isoboost.train({**data.params, **asdict(rule), "device": device}, matrix, 1)

    margins = model.predict(matrix, output_margin=True, strict_shape=True)
    assert_allclose(margins, reference.boost(rule, data, start, rounds=1)[1], atol=1e-4)


def stump(x, y, device, types=None, **params):
    plain = {"max_depth": 1, "eta": 1, "lambda": 0, "base_score": 0, "device": device}
    matrix = isoboost.DMatrix(np.reshape(x, (len(y), -1)), y, feature_types=types)
    return isoboost.train({**plain, **params}, matrix, 1)


def test_threshold_is_a_data_value_and_equality_goes_right(device):
    model = stump([1.0, 3.0], [10, 20], device)

    assert trees_of(model)[0]["split_conditions"][0] == 3
    below = np.nextafter(np.float32(3), np.float32(0))
    assert_array_equal(model.inplace_predict([[below], [3 - 1e-9], [3]]), [10, 20, 20])


def test_missing_values_go_right_if_training_saw_none(device):
    assert_array_equal(stump([1.0, 3.0], [10, 20], device).inplace_predict([[np.nan]]), [20])


def test_present_against_missing_holds_for_unseen_values(device):
    model = stump([1, 2, np.nan, np.nan], [5, 5, 9, 9], device)

    tree = trees_of(model)[0]
    assert np.float32(tree["split_conditions"][0]) == np.finfo(np.float32).min
    assert tree["default_left"][0]
    assert_array_equal(model.inplace_predict([[-1e30], [1e30], [np.nan]]), [5, 5, 9])


def test_equal_gains_go_to_the_lowest_feature(device):
    x = np.repeat(np.arange(4.0)[:, None], 40, axis=1)
    x[:, :5] = 0

    assert trees_of(stump(x, [0, 0, 1, 1], device))[0]["split_indices"][0] == 5


@pytest.mark.parametrize(
    ("params", "nodes"),
    [
        ({"gamma": 4}, 3),
        ({"gamma": 4.001}, 1),
        ({"min_child_weight": 2}, 3),
        ({"min_child_weight": 2.001}, 1),
    ],
)
def test_a_split_at_its_limit_stands(device, params, nodes):
    model = stump([0, 0, 1, 1], [-1, -1, 1, 1], device, **params)

    assert len(trees_of(model)[0]["left_children"]) == nodes


def test_a_pure_node_does_not_split_on_rounding(device):
    model = stump(np.arange(200), np.full(200, 0.1), device, max_depth=6)

    assert trees_of(model)[0]["left_children"] == [-1]
    assert_allclose(model.inplace_predict([[0]]), 0.1)


def test_one_hot_depends_on_the_number_of_codes_not_their_size(device):
    model = stump([0, 500, 900, 990], [1, 9, 2, 9], device, types=["c"], max_cat_to_onehot=5)

    assert trees_of(model)[0]["categories"] == [0]  # a group would hold two


def test_a_rare_value_keeps_its_own_bin(device):
    x = np.concatenate([np.repeat(np.arange(15.0), 300), [7.5]])
    model = stump(x, x == 7.5, device, max_bin=16, max_depth=2)

    assert_array_equal(model.inplace_predict([[7], [7.5], [8]]), [0, 1, 0])


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (5, 2)])
@pytest.mark.parametrize("value", [1, np.nan])
def test_constant_features_give_the_mean(device, shape, value):
    x, y = np.full(shape, value), np.arange(shape[0]) + 3

    assert_allclose(stump(x, y, device).inplace_predict(x), y.mean())
