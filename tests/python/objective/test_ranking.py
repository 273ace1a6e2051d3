"""The objectives rank:ndcg, rank:map and rank:pairwise."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from packages import import_xgboost
from samples import (
    assert_same_model,
    assert_still_usable,
    intercept_of,
    judged,
    learner_of,
    saved,
    trees_of,
)

OBJECTIVES = ["rank:ndcg", "rank:map", "rank:pairwise"]
MEAN = {"lambdarank_pair_method": "mean", "lambdarank_num_pair_per_sample": 2}
UNBIASED = {"lambdarank_unbiased": True}

each_objective = pytest.mark.parametrize("objective", OBJECTIVES)
each_method = pytest.mark.parametrize(
    "method",
    [{}, MEAN, UNBIASED, {**MEAN, **UNBIASED}],
    ids=["topk", "mean", "topk-unbiased", "mean-unbiased"],
)


@pytest.fixture
def xgboost():
    return import_xgboost()


def train(params, fields, rounds=3, library=isoboost, **options):
    return library.train(params, library.DMatrix(**fields), rounds, **options)


def objective_of(model):
    """The libraries spell a real number differently."""
    record = learner_of(model)["objective"]
    params = record["lambdarank_param"]
    params["lambdarank_bias_norm"] = float(params["lambdarank_bias_norm"])
    return record


@each_objective
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"lambdarank_num_pair_per_sample": 4, "ndcg_exp_gain": False},
        {"lambdarank_normalization": False},
        {"lambdarank_score_normalization": False, "lambdarank_num_pair_per_sample": 100},
        {**UNBIASED, "lambdarank_num_pair_per_sample": 10, "lambdarank_bias_norm": 0.5},
    ],
    ids=["default", "shallow", "undamped", "deep", "unbiased"],
)
def test_the_first_trees_are_those_of_xgboost(xgboost, device, objective, params):
    fields = judged(objective)
    params = {**params, "objective": objective, "max_depth": 3, "base_score": 0}

    ours = train({**params, "device": device}, fields)

    theirs = train({**params, "nthread": 1}, fields, library=xgboost)
    for actual, expected in zip(trees_of(ours), trees_of(theirs), strict=True):
        assert actual["split_indices"] == expected["split_indices"]
        assert_allclose(actual["sum_hessian"], expected["sum_hessian"], rtol=1e-4)
        assert_allclose(actual["split_conditions"], expected["split_conditions"], atol=1e-5)
    for key in ("ti+", "tj-"):
        actual, expected = (learner_of(m)["objective"].get(key, []) for m in (ours, theirs))
        assert_allclose(actual, expected, rtol=1e-4)


@each_objective
def test_drawn_pairs_weigh_as_much_as_those_of_xgboost(xgboost, objective):
    fields = judged(objective)
    params = {"objective": objective, **MEAN, "lambdarank_num_pair_per_sample": 20, "max_depth": 1}

    ours, theirs = (trees_of(train(params, fields, 1, lib))[0] for lib in (isoboost, xgboost))

    assert ours["sum_hessian"][0] == pytest.approx(theirs["sum_hessian"][0], rel=0.02)
    assert ours["loss_changes"][0] == pytest.approx(theirs["loss_changes"][0], rel=0.05)


@each_objective
@each_method
def test_each_library_reads_the_model_of_the_other(xgboost, objective, method):
    fields = judged(objective, 600, 10)
    for writer, reader in [(isoboost, xgboost), (xgboost, isoboost)]:
        written = train({"objective": objective, **method, "nthread": 1}, fields, 2, writer)

        read = reader.Booster({"nthread": 1}, model_file=written.save_raw("ubj"))

        x = fields["data"]
        assert_allclose(read.inplace_predict(x), written.inplace_predict(x), atol=1e-6)
        assert objective_of(read) == objective_of(written)


@each_objective
@each_method
def test_a_saved_model_trains_on_as_if_unbroken(device, objective, method):
    fields, params = judged(objective), {"objective": objective, **method, "seed": 5}
    half = train({**params, "device": device}, fields, 3).save_raw("json")

    resumed = train({"seed": 5, "device": device}, fields, 3, xgb_model=half)

    assert_same_model(resumed, train({**params, "nthread": 1}, fields, 6))


@each_objective
@each_method
@pytest.mark.parametrize("queries", [1, 400])
def test_devices_and_threads_give_one_model(device, objective, method, queries):
    fields, params = judged(objective, 33_333, queries), {"objective": objective, **method}

    model = train({**params, "device": device, "nthread": 3}, fields, 2)

    assert_same_model(model, train({**params, "nthread": 1}, fields, 2))


@pytest.mark.parametrize("method", [{}, UNBIASED], ids=["topk", "unbiased"])
def test_queries_may_be_interleaved(device, method):
    fields, params = judged("rank:ndcg"), {"objective": "rank:ndcg", **method, "device": device}
    qid = fields["qid"]
    order = np.argsort(np.arange(len(qid)) - np.searchsorted(qid, qid), kind="stable")
    mixed = {name: fields[name][order] for name in ("data", "label", "qid")}

    assert_same_model(train(params, {**fields, **mixed}), train(params, fields))


def test_without_queries_all_rows_are_one():
    fields, params = judged("rank:ndcg", 500, 1), {"objective": "rank:ndcg"}

    model = train(params, {"data": fields["data"], "label": fields["label"]})

    assert_same_model(model, train(params, fields))
    assert_array_equal(intercept_of(model), [0])


def test_only_drawn_pairs_depend_on_the_seed():
    fields = judged("rank:ndcg")

    def distinct_models(method):
        params = {"objective": "rank:ndcg", **method}
        return len({saved(train({**params, "seed": seed}, fields, 1)) for seed in (1, 1, 2)})

    assert (distinct_models({}), distinct_models(MEAN)) == (1, 2)


def test_a_change_of_settings_or_labels_counts_from_the_next_round():
    fields = judged("rank:ndcg")
    matrix = isoboost.DMatrix(**fields)
    model = isoboost.Booster({"objective": "rank:ndcg"}, [matrix])
    model.update(matrix, 0)
    for params, label in [(MEAN, None), ({}, 3 - fields["label"])]:
        model.set_param(params)
        matrix.set_info(label=label)
        fresh = train({}, {**fields, "label": matrix.get_label()}, 1, xgb_model=model.save_raw())

        model.update(matrix, model.num_boosted_rounds())

        assert_same_model(model, fresh)


def test_debiasing_finds_that_early_positions_draw_clicks():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 8, 2))
    seen = rng.random((3000, 8)) < 1 / np.arange(1, 9)
    clicks = seen & (x[..., 0] + rng.normal(size=seen.shape) > 0)
    fields = {"data": x.reshape(-1, 2), "label": clicks.ravel(), "group": [8] * 3000}

    model = train({"objective": "rank:pairwise", **UNBIASED, "max_depth": 2}, fields, 5)

    biases = learner_of(model)["objective"]["ti+"]
    assert biases[0] == 1 > biases[1] > biases[3] > biases[7] > 0


@pytest.mark.parametrize(
    ("params", "fields", "message"),
    [
        ({"objective": "rank:map"}, {}, r"label\[2\] is 2, but 'rank:map' needs labels 0 or 1"),
        ({}, {"label": [0, 32, 1, 0]}, r"label\[1\] is 32.*ndcg_exp_gain=0"),
        ({}, {"label": [0, 0.5, 1, 0]}, r"label\[1\] is 0.5.*whole"),
        ({"ndcg_exp_gain": 0}, {"label": [0, -1, 1, 0]}, r"label\[1\] is -1"),
        ({}, {"label": None}, "label is not set"),
        ({}, {"weight": [0, 0]}, "weight is 0 for every query"),
        ({}, {"weight": [1, 2, 3, 4], "group": None}, "one for each query; set group or qid"),
        ({"lambdarank_num_pair_per_sample": 0}, {}, "lambdarank_num_pair_per_sample"),
        ({"lambdarank_pair_method": "all"}, {}, "lambdarank_pair_method"),
    ],
)
def test_bad_input_is_refused(device, params, fields, message):
    fields = {"data": np.eye(4), "label": [0, 1, 2, 0], "group": [2, 2], **fields}
    with pytest.raises(isoboost.core.XGBoostError, match=message):
        train({"objective": "rank:ndcg", **params, "device": device}, fields)

    assert_still_usable(device)


def test_biases_of_unequal_lengths_are_refused():
    fields = judged("rank:ndcg", 600, 10)
    document = json.loads(saved(train({"objective": "rank:ndcg", **UNBIASED}, fields, 1)))
    document["learner"]["objective"]["tj-"].pop()

    with pytest.raises(isoboost.core.XGBoostError, match=r"32 position biases.* 31"):
        train({}, fields, 1, xgb_model=bytearray(json.dumps(document).encode()))


@pytest.mark.parametrize(
    ("params", "metric"),
    [
        ({"objective": "rank:ndcg"}, "ndcg@32"),
        ({"objective": "rank:pairwise", "lambdarank_num_pair_per_sample": 5}, "ndcg@5"),
        ({"objective": "rank:ndcg", "lambdarank_num_pair_per_sample": 2**31}, "ndcg@2147483647"),
        ({"objective": "rank:map", **MEAN}, "map"),
    ],
)
def test_the_default_metric_follows_the_pairs_and_rises(device, params, metric):
    matrix, log = isoboost.DMatrix(**judged(params["objective"])), {}
    watch = {"evals": [(matrix, "train")], "evals_result": log, "verbose_eval": False}

    isoboost.train({**params, "max_depth": 2, "device": device}, matrix, 10, **watch)

    assert list(log["train"]) == [metric]
    assert log["train"][metric][-1] > log["train"][metric][0]
