"""process_type="update" refreshes and prunes a model's trees as XGBoost does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes

import isoboost
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import assert_same_model, sample, saved, trees_of, without_record
from thread_workers import on_workers

UPDATE = {"process_type": "update"}
REFRESH = {**UPDATE, "updater": "refresh"}
VECTORS = {"multi_strategy": "multi_output_tree"}
FOREST = {"num_parallel_tree": 2, "eta": 1}


def revised(model, data, rounds=3, **params):
    return isoboost.train({**REFRESH, **params}, data.matrix(), rounds, xgb_model=model)


@pytest.mark.filterwarnings("ignore:(?s).*(manually specified|num_parallel_tree)")
@pytest.mark.parametrize(
    ("task", "grown"),
    [("regression", {"num_parallel_tree": 2}), ("binary", {}), ("multiclass", {})],
)
@pytest.mark.parametrize(
    "params",
    [
        {"updater": "refresh", "eta": 0.5, "alpha": 0.5, "max_delta_step": 1},
        {"updater": "refresh", "refresh_leaf": 0},
        {"updater": "prune", "gamma": 15},
        {"updater": "refresh,prune", "gamma": 4, "max_depth": 3},
    ],
)
def test_revised_trees_are_xgboosts(device, task, grown, params):
    xgboost = import_xgboost(needs_3_5=True)
    data = sample(task, categories=(6,))
    original = data.rows(slice(1000)).train(4, max_depth=4, **grown).save_raw()
    later = data.rows(slice(1000, None))
    params = {**data.params, **UPDATE, **grown, **params}
    matrix = later.matrix(xgboost.DMatrix, enable_categorical=True)
    theirs = xgboost.train(params, matrix, 3, xgb_model=original)

    ours = revised(original, later, **params, device=device)

    assert ours.num_boosted_rounds() == 3
    assert_allclose(ours.predict(later.matrix()), theirs.predict(matrix), atol=1e-5)
    for kind in ("weight", "total_gain", "total_cover"):
        expected = theirs.get_score(importance_type=kind)
        assert ours.get_score(importance_type=kind) == pytest.approx(expected, rel=1e-3)
    reloaded = xgboost.Booster(model_file=ours.save_raw())
    assert_allclose(reloaded.predict(matrix), theirs.predict(matrix), atol=1e-5)


@pytest.mark.parametrize(
    "params", [{}, VECTORS, {"max_delta_step": 0.2}, FOREST, {**FOREST, **VECTORS}]
)
def test_refreshing_on_the_training_rows_changes_nothing(device, params):
    data = sample("multiclass", categories=(12,))
    model = data.train(**params)

    again = revised(model, data, device=device)

    assert_array_equal(again.predict(data.matrix()), model.predict(data.matrix()))
    gains = model.get_score(importance_type="total_gain")
    assert again.get_score(importance_type="total_gain") == pytest.approx(gains, rel=1e-5)


@pytest.mark.parametrize("params", [{}, VECTORS])
def test_pruning_to_a_depth_gives_the_tree_grown_to_it(params):
    data = sample("multiclass", categories=(12,))

    pruned = revised(data.train(1, **params), data, 1, updater="prune", max_depth=2)

    assert_same_model(
        isoboost.Booster(model_file=pruned.save_raw()), data.train(1, **params, max_depth=2)
    )


def test_one_model_on_any_shards_and_workers(device):
    data, ends = sample("multiclass"), [0, 0, 100, 2001]
    original = data.rows(slice(300)).train().save_raw()
    params = {"updater": "refresh,prune", "gamma": 1}
    expected = revised(original, data, **params, nthread=1)

    assert_same_model(revised(original, data, **params, device=f"{device}:0,0,0"), expected)
    for future in on_workers(
        3, lambda k: revised(original, data.rows(slice(*ends[k : k + 2])), **params)
    ):
        assert_same_model(future.result(), expected)


def test_a_custom_objective_sees_the_margins_of_the_revised_rounds():
    data = sample(weighted=False)
    model = data.rows(slice(300)).train()

    def squared(margins, matrix):
        return margins - matrix.get_label(), np.ones_like(margins)

    custom = isoboost.train(REFRESH, data.matrix(), 3, xgb_model=model, obj=squared)

    assert_same_model(without_record(custom), without_record(revised(model, data)))


def test_the_original_stays_and_the_result_grows_again():
    data = sample(rows=300)
    model = data.train(rate_drop=0.9)
    before = saved(model)

    result = revised(model, data, 2)

    assert saved(model) == before
    assert "weight_drop" not in saved(result).decode()
    longer = isoboost.train({"rate_drop": 0}, data.matrix(), 1, xgb_model=result)
    assert trees_of(longer)[:-1] == trees_of(result)


def test_an_estimator_stops_early_among_the_revised_rounds():
    x, y = load_diabetes(return_X_y=True)
    first = isoboost.XGBRegressor(n_estimators=30).fit(x[:150], y[:150])
    model = isoboost.XGBRegressor(n_estimators=30, early_stopping_rounds=2, **REFRESH)

    model.fit(x[150:300], y[150:300], eval_set=[(x[300:], y[300:])], xgb_model=first, verbose=False)

    scores = model.evals_result()["validation_0"]["rmse"]
    assert model.best_iteration == np.argmin(scores) == model.get_booster().num_boosted_rounds() - 1
    assert np.sqrt(np.mean((model.predict(x[300:]) - y[300:]) ** 2)) == pytest.approx(min(scores))


def test_refreshed_leaves_keep_monotone_constraints():
    data = sample(gaps=False)
    model = data.train(monotone_constraints=(1,))
    data.y = np.sin(3 * data.x[:, 0]) + data.x[:, 0] / 4
    grid = np.repeat(data.x[:30], 40, axis=0)
    grid[:, 0] = np.tile(np.linspace(-2, 2, 40), 30)

    def steps(**params):
        return np.diff(revised(model, data, **params).inplace_predict(grid).reshape(30, 40))

    assert steps().min() >= 0 < steps().max()
    assert steps(monotone_constraints=()).min() < 0


@pytest.mark.parametrize(
    ("params", "rounds", "message"),
    [
        (REFRESH, 4, "3 rounds to revise, and this would be round 4"),
        (UPDATE, 1, "needs 'refresh', 'prune'"),
        ({**UPDATE, "updater": "grow_quantile_histmaker,prune"}, 1, "needs 'refresh', 'prune'"),
        ({"updater": "refresh"}, 1, "set process_type='update'"),
        ({**UPDATE, "updater": "prune", "monotone_constraints": (-1,)}, 1, "round 0 would break"),
    ],
)
def test_a_revision_that_cannot_be_done_is_refused(params, rounds, message):
    data = sample(rows=200)

    with pytest.raises(XGBoostError, match=message):
        isoboost.train(params, data.matrix(), rounds, xgb_model=data.train())


def test_a_failed_first_round_gives_the_trees_back():
    data = sample()
    model = data.train()
    before = saved(model)
    model.set_param(REFRESH)

    with pytest.raises(XGBoostError, match="splits inside them"):
        model.update(data.matrix(isoboost.QuantileDMatrix, max_bin=7), 0)
    with pytest.raises(ZeroDivisionError):
        model.update(data.matrix(), 0, lambda *_: 1 / 0)

    assert saved(model) == before
    with pytest.raises(XGBoostError, match="Pass the model as xgb_model"):
        data.train(**REFRESH)
