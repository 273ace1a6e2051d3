"""Rows and features are drawn as often as the parameters say, and afresh where they should be."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

import isoboost
from samples import assert_same_model, integers, sample, saved, trees_of


def splits_of(tree):
    """(depth, feature) of each split."""
    depths = {0: 0}
    for node, left in enumerate(tree["left_children"]):
        if left >= 0:
            depths[left] = depths[tree["right_children"][node]] = depths[node] + 1
            yield depths[node], tree["split_indices"][node]


def noise_trees(device, rounds, features=12, feature_weights=None, **params):
    """Trees that favour no feature, and that a step of zero leaves independent of each other."""
    x = integers(1, (600, features), 1000)
    matrix = isoboost.DMatrix(x, integers(2, 600, 1000), feature_weights=feature_weights)
    return trees_of(isoboost.train({"eta": 0, "device": device, **params}, matrix, rounds))


@pytest.mark.parametrize("rows", [3001, 40_003])
def test_subsample_keeps_its_share_and_draws_again_for_each_tree(device, rows):
    matrix = isoboost.DMatrix(np.zeros((rows, 1)), integers(1, rows, 9))
    params = {"subsample": 0.3, "num_parallel_tree": 4, "device": device}

    kept = np.array(
        [tree["sum_hessian"][0] for tree in trees_of(isoboost.train(params, matrix, 10))]
    )

    scores = (kept - 0.3 * rows) / np.sqrt(0.3 * 0.7 * rows)
    assert abs(scores.mean()) < 0.6
    assert 0.6 < scores.std() < 1.4


def test_rows_left_out_still_get_their_leaves(device):
    data = sample(rows=33_333)
    matrix = data.matrix()

    model = isoboost.train({"subsample": 0.2, "device": device}, matrix, 3)

    assert np.array_equal(model.predict(matrix), model.inplace_predict(data.x))


def test_gradient_based_sampling_favours_large_gradients_and_is_unbiased(device):
    gradients = np.repeat([0.1, 1.0, 100.0], [6000, 3000, 500])
    kinds = np.unique(gradients, return_inverse=True)[1]
    matrix = isoboost.DMatrix(kinds[:, None], -gradients)
    params = {"subsample": 0.2, "sampling_method": "gradient_based", "device": device}
    plain = {"eta": 0, "base_score": 0, "lambda": 0}

    trees = trees_of(isoboost.train({**params, **plain}, matrix, 40))

    leaves = [
        [h for h, left in zip(tree["sum_hessian"], tree["left_children"], strict=True) if left < 0]
        for tree in trees
    ]
    hessians = np.sort(leaves)[:, ::-1]
    assert_allclose(hessians.mean(axis=0), [6000, 3000, 500], rtol=0.02)
    assert (hessians[:, 2] == 500).all()
    # The others share the 1,400 draws that are left, in proportion to their pull.
    pulls = np.sqrt(np.array([0.1, 1.0]) ** 2 + 0.1)
    chances = 1400 * pulls / (pulls @ [6000, 3000])
    spread = np.sqrt([6000, 3000] * (1 - chances) / chances)
    assert_allclose(hessians[:, :2].std(axis=0), spread, rtol=0.35)


@pytest.mark.parametrize(("share", "count"), [(0.5, 6), (0.3, 3), (0.01, 1)])
def test_a_tree_sees_the_floor_of_its_share_of_features(device, share, count):
    trees = noise_trees(device, 20, colsample_bytree=share, max_depth=8)

    used = [frozenset(feature for _, feature in splits_of(tree)) for tree in trees]
    assert max(map(len, used)) == count
    assert len(set(used)) > 5


def test_level_and_node_samples_nest(device):
    shares = {"colsample_bytree": 0.5, "colsample_bylevel": 0.5, "colsample_bynode": 0.4}

    trees = [set(splits_of(tree)) for tree in noise_trees(device, 20, **shares)]

    assert max(len({feature for _, feature in tree}) for tree in trees) == 6
    assert max(max(Counter(depth for depth, _ in tree).values()) for tree in trees) == 3


def test_nodes_of_a_level_draw_apart(device):
    trees = noise_trees(device, 5, colsample_bynode=0.01, features=300, max_depth=3)

    features = [feature for tree in trees for _, feature in splits_of(tree)]
    assert len(set(features)) > 0.8 * len(features) > 15


def test_features_are_drawn_by_their_weights(device):
    weights = np.array([0, 1, 3, 6])

    trees = noise_trees(device, 400, 4, weights, colsample_bytree=0.25, max_depth=1)

    counts = np.bincount([tree["split_indices"][0] for tree in trees], minlength=4)
    assert counts[0] == 0
    assert_allclose(counts, 40 * weights, atol=30)


def test_feature_weights_follow_their_columns_by_name(device):
    data, names = sample(), list("abcde")
    params = {"colsample_bynode": 0.4, "device": device}
    weights = np.array([9, 0, 1, 5, 0])
    plain = isoboost.DMatrix(data.x, data.y, feature_names=names, feature_weights=weights)
    turned = isoboost.DMatrix(
        data.x[:, ::-1], data.y, feature_names=names[::-1], feature_weights=weights[::-1]
    )

    model = isoboost.train(params, turned, 2, xgb_model=isoboost.train(params, plain, 1))

    assert_same_model(model, isoboost.train(params, plain, 3))


@pytest.mark.parametrize(
    "params",
    [{"subsample": 0.5}, {"colsample_bylevel": 0.5}, {"sketch_outputs": 2}],
    ids=lambda params: next(iter(params)),
)
def test_draws_depend_on_the_seed_and_survive_a_save(device, params):
    data = sample("multiclass")
    params = {**data.params, **params, "device": device}
    whole = isoboost.train(params, data.matrix(), 4)

    first = isoboost.train(params, data.matrix(), 2).save_raw()

    assert_same_model(isoboost.train(params, data.matrix(), 2, xgb_model=first), whole)
    assert saved(isoboost.train({**params, "seed": 1}, data.matrix(), 4)) != saved(whole)


def test_parallel_trees_share_the_step_and_lie_together(device):
    data = sample("multiclass")

    forest = data.train(2, num_parallel_tree=4, device=device)

    single = data.train(2, device=device)
    assert_allclose(forest.inplace_predict(data.x), single.inplace_predict(data.x), atol=1e-6)
    leaves = forest.predict(data.matrix(), pred_leaf=True, strict_shape=True)
    assert leaves.shape == (len(data.y), 2, 3, 4)
    assert (leaves == single.predict(data.matrix(), pred_leaf=True, strict_shape=True)).all()
