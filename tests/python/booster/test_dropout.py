"""Dropout: which trees a round drops, what it fits, and how the weights change."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from packages import import_xgboost
from samples import assert_same_model, learner_of, sample, saved, trees_of

SETTINGS = [
    ("regression", {"rate_drop": 0.3}),
    ("binary", {"rate_drop": 0.5, "skip_drop": 0.2, "normalize_type": "forest"}),
    ("multiclass", {"rate_drop": 0.1, "one_drop": True, "sample_type": "weighted"}),
]


def weights_of(model):
    booster = learner_of(model)["gradient_booster"]
    return np.float32(booster.get("weight_drop", [1] * len(trees_of(model))))


def drops_after(start, seeds, **params):
    """For each seed, which of the trees of `start` the next round drops."""
    matrix, before = sample(rows=20).matrix(), weights_of(start)
    models = (isoboost.train({**params, "seed": s}, matrix, 1, xgb_model=start) for s in seeds)
    return np.array([weights_of(model)[:-1] != before for model in models])


@pytest.mark.parametrize("normalize", ["tree", "forest"])
@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_dropping_every_tree_gives_xgboosts_model(task, normalize):
    # Earlier releases have another hessian for classes.
    xgboost = import_xgboost(needs_3_5=task == "multiclass")
    data = sample(task, 500)
    data.x = np.round(data.x * 4)
    params = {"rate_drop": 1, "normalize_type": normalize, "max_depth": 2, "base_score": 0.5}
    matrix = xgboost.DMatrix(data.x, data.y, weight=data.weight)
    with xgboost.config_context(verbosity=0):
        theirs = xgboost.train({**data.params, **params, "booster": "dart"}, matrix, 4)

    ours = data.train(4, **params)

    assert_allclose(ours.inplace_predict(data.x), theirs.inplace_predict(data.x), atol=1e-6)


@pytest.mark.parametrize(("task", "params"), SETTINGS)
def test_a_round_fits_the_margins_of_the_trees_that_it_keeps(device, task, params):
    data = sample(task, 500)
    params = {**data.params, **params, "skip_drop": 0, "max_depth": 3, "device": device}
    before, after = (isoboost.train(params, data.matrix(), rounds) for rounds in (7, 8))
    document = json.loads(saved(before))
    booster, old = document["learner"]["gradient_booster"], weights_of(before)
    kept = weights_of(after)[: len(old)] == old
    assert 0 < kept.sum() < len(old)
    booster["weight_drop"] = (old * kept).tolist()
    without = json.dumps(document).encode()

    plain = isoboost.train(
        {**params, "rate_drop": 0, "one_drop": 0}, data.matrix(), 1, xgb_model=without
    )

    assert plain[7].get_dump(with_stats=True) == after[7].get_dump(with_stats=True)


@pytest.mark.parametrize("kind", [isoboost.DMatrix, isoboost.QuantileDMatrix])
@pytest.mark.parametrize(("task", "params"), SETTINGS)
def test_cached_margins_follow_the_weights(device, task, params, kind):
    data = sample(task, 600, categories=(7,))
    held = data.rows(slice(200))
    margin = np.ones((200, 3 if task == "multiclass" else 1))
    train, valid = data.matrix(kind), held.matrix(base_margin=margin)
    model = isoboost.Booster({**data.params, **params, "max_depth": 3, "device": device})
    for round_ in range(7):
        model.update(train, round_)
        fresh = isoboost.Booster(model_file=model.save_raw())
        assert_array_equal(model.inplace_predict(data.x), fresh.inplace_predict(data.x))
        assert_array_equal(model.predict(train), fresh.inplace_predict(data.x))
        if round_ % 3 != 1:  # so that the evaluation set sometimes lags
            assert model.eval(valid) == fresh.eval(valid)
    assert (weights_of(model) != 1).any()


@pytest.mark.parametrize(("task", "params"), SETTINGS)
def test_five_rounds_and_five_more_equal_ten_on_any_device(device, task, params):
    data = sample(task, 500)
    params = {**data.params, **params, "max_depth": 3}
    first = isoboost.train({**params, "device": device}, data.matrix(), 5)

    resumed = isoboost.train({**params, "device": device}, data.matrix(), 5, xgb_model=saved(first))

    assert_same_model(resumed, isoboost.train({**params, "nthread": 3}, data.matrix(), 10))


def test_a_custom_objective_sees_the_margins_without_the_dropped_trees(device):
    data = sample(rows=300, weighted=False)
    params = {"rate_drop": 0.5, "base_score": 0.5, "max_depth": 3, "device": device}

    def squared_error(margins, matrix):
        return margins - matrix.get_label(), np.ones_like(margins)

    custom = isoboost.train(params, data.matrix(), 6, obj=squared_error)

    built_in = isoboost.train(params, data.matrix(), 6)
    assert learner_of(custom)["gradient_booster"] == learner_of(built_in)["gradient_booster"]
    assert (weights_of(custom) != 1).any()


def test_contributions_follow_the_weights():
    matrix = sample(rows=100).matrix()
    model = isoboost.Booster({"one_drop": 1, "max_depth": 2})
    for round_ in range(3):
        model.update(matrix, round_)
        total = model.predict(matrix, pred_contribs=True).sum(axis=1)
        assert_allclose(total, model.predict(matrix), atol=1e-5)


def test_trees_are_dropped_at_their_rates():
    document = json.loads(saved(sample(rows=20).train(20, max_depth=1)))
    document["learner"]["gradient_booster"]["model"]["weight_drop"] = [0.25] * 10 + [0.75] * 10
    start, seeds = isoboost.Booster(model_file=json.dumps(document).encode()), range(120)

    def shares(drops):
        return drops[:, :10].mean(), drops[:, 10:].mean()

    assert_allclose(shares(drops_after(start, seeds, rate_drop=0.4)), [0.4, 0.4], atol=0.05)
    weighted = drops_after(start, seeds, rate_drop=0.4, sample_type="weighted")
    assert_allclose(shares(weighted), [0.2, 0.6], atol=0.05)
    skipped = drops_after(start, seeds, rate_drop=1, skip_drop=0.25)
    assert set(skipped.sum(axis=1)) == {0, 20}
    assert skipped.mean() == pytest.approx(0.75, abs=0.12)
    single = drops_after(start, seeds, one_drop=1, sample_type="weighted")
    assert set(single.sum(axis=1)) == {1}
    assert single[:, 10:].sum() / len(seeds) == pytest.approx(0.75, abs=0.12)


def test_skipping_every_round_is_plain_boosting():
    data = sample(rows=300)
    assert_same_model(data.train(3, rate_drop=1, one_drop=1, skip_drop=1), data.train(3))


def test_dropout_is_saved_in_the_layout_that_every_release_reads():
    xgboost = import_xgboost()
    data = sample(rows=300)
    with pytest.warns(UserWarning, match="'dart' is deprecated"):
        model = data.train(4, booster="dart", one_drop=1)
    expected = model.inplace_predict(data.x)

    assert_same_model(data.train(4, one_drop=1), model)
    assert learner_of(model)["gradient_booster"]["name"] == "dart"
    assert saved(pickle.loads(pickle.dumps(model))) == saved(model)
    with xgboost.config_context(verbosity=0):
        theirs = xgboost.Booster(model_file=model.save_raw())
        assert_allclose(theirs.inplace_predict(data.x), expected, atol=1e-6)
