"""Linear models agree with XGBoost and scikit-learn, and are the same wherever they are trained."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import ElasticNet

import isoboost
from isoboost import DMatrix
from isoboost.callback import EarlyStopping
from isoboost.core import XGBoostError
from locations import FIXTURES
from packages import import_xgboost
from samples import MANY_ROWS, TASKS, learner_of, sample, saved
from thread_workers import on_workers

LINEAR = {"booster": "gblinear"}
SELECTORS = ["cyclic", "shuffle", "random", "greedy", "thrifty"]
pytestmark = pytest.mark.filterwarnings("ignore:.*gblinear.*deprecated")


def weights_of(model):
    return np.array(learner_of(model)["gradient_booster"]["model"]["weights"], np.float32)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"updater": "coord_descent", "alpha": 0.02, "lambda": 0.1, "eta": 0.8},
        {"updater": "coord_descent", "feature_selector": "greedy", "top_k": 2},
        {"updater": "coord_descent", "feature_selector": "thrifty", "top_k": 3},
    ],
)
def test_weights_are_xgboosts_and_each_library_reads_the_others_file(device, task, params):
    xgboost = import_xgboost(needs_3_5=task == "multiclass")
    data = sample(task)
    params = {**data.params, **LINEAR, **params, "base_score": 0.5, "nthread": 1}
    theirs = xgboost.train(params, data.matrix(xgboost.DMatrix), 4)

    ours = data.train(4, **params, device=device)

    assert_allclose(weights_of(ours), weights_of(theirs), atol=2e-5)
    for form in ("json", "ubj"):
        for source in (ours, theirs):
            here = isoboost.Booster({"device": device}, model_file=source.save_raw(form))
            there = xgboost.Booster(model_file=source.save_raw(form))
            assert here.num_boosted_rounds() == there.num_boosted_rounds() == 4
            for kind in ({}, {"pred_contribs": True}):
                expected = there.predict(data.matrix(xgboost.DMatrix), **kind)
                assert_allclose(here.predict(data.matrix(), **kind), expected, atol=1e-5)
    assert here.get_score() == there.get_score()
    ours_dump, their_dump = (json.loads(m.get_dump(dump_format="json")[0]) for m in (here, there))
    for key in ("bias", "weight"):
        assert_allclose(ours_dump[key], their_dump[key], rtol=1e-5)
    assert len(here.get_dump()[0].splitlines()) == len(there.get_dump()[0].splitlines())


@pytest.mark.parametrize(
    "params",
    [
        TASKS["multiclass"],
        {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]},
        {**TASKS["multiclass"], "base_score": [1, -2, 0.5]},
    ],
)
def test_files_are_exchanged_when_the_outputs_have_different_intercepts(params):
    """XGBoost starts every output of a linear model from the first one's base_score."""
    xgboost = import_xgboost(needs_3_5=True)
    data = sample("multiclass")
    matrix = data.matrix(xgboost.DMatrix)
    params = {**params, **LINEAR, "nthread": 1}

    for source in (isoboost.train(params, data.matrix(), 2), xgboost.train(params, matrix, 2)):
        here, there = (lib.Booster(model_file=source.save_raw()) for lib in (isoboost, xgboost))
        for kind in ({"output_margin": True}, {"pred_contribs": True}):
            assert_allclose(
                here.predict(data.matrix(), **kind), there.predict(matrix, **kind), atol=1e-5
            )


def test_each_output_starts_from_its_own_intercept():
    data = sample()
    matrix = DMatrix(data.x, np.column_stack([data.y, data.y + 100]))

    margins = isoboost.train(LINEAR, matrix, 1).predict(matrix)

    assert_allclose(margins[:, 1] - margins[:, 0], 100, rtol=1e-6)


def test_a_file_of_xgboost_1_7_predicts_from_its_weights():
    model = isoboost.Booster(model_file=FIXTURES / "xgboost/1.7/linear.json")
    *slopes, bias = weights_of(model)
    x = sample(rows=20, features=4).x

    assert_allclose(model.inplace_predict(x), np.nan_to_num(x) @ slopes + bias + 0.5, atol=1e-6)


@pytest.mark.parametrize("selector", SELECTORS)
def test_every_selector_converges_to_the_elastic_net(selector):
    x, y = load_diabetes(return_X_y=True)
    x = x / x.std(axis=0)
    expected = ElasticNet(alpha=3, l1_ratio=2 / 3, tol=1e-10).fit(x, y)
    options = {"reg_alpha": 2, "reg_lambda": 1, "learning_rate": 1, "feature_selector": selector}

    model = isoboost.XGBRegressor(**LINEAR, **options, n_estimators=40).fit(x, y)

    assert_allclose(model.coef_, expected.coef_, atol=1e-3)
    assert_array_equal(model.coef_ == 0, expected.coef_ == 0)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-3)


@pytest.mark.parametrize("selector", SELECTORS)
def test_one_model_on_any_device_threads_shards_and_row_order(device, selector):
    data = sample("multiclass", rows=MANY_ROWS if selector == "cyclic" else 500)
    params = {**LINEAR, "feature_selector": selector, "alpha": 0.001, "seed": 3}
    expected = saved(data.train(2, **params, nthread=1))

    assert saved(data.train(2, **params, device=device, nthread=3)) == expected
    assert saved(data.train(2, **params, device=f"{device}:0,0,0")) == expected
    assert saved(data.rows(slice(None, None, -1)).train(2, **params)) == expected
    half = data.train(1, **params).save_raw()
    resumed = isoboost.train({**data.params, **params}, data.matrix(), 1, xgb_model=half)
    assert saved(resumed) == expected


def test_uneven_and_empty_workers_train_the_model_of_one():
    data, ends = sample("binary"), [0, 0, 100, 2001]

    futures = on_workers(3, lambda k: data.rows(slice(*ends[k : k + 2])).train(**LINEAR))

    assert {saved(future.result()) for future in futures} == {saved(data.train(**LINEAR))}


def test_sparse_rows_give_the_model_and_predictions_of_dense_ones(device):
    x = sparse.random(300, 40, 0.05, "csr", np.float32, random_state=0)
    y = x @ np.arange(40)
    params = {**LINEAR, "device": device}

    model = isoboost.train(params, DMatrix(x, y), 5)

    assert saved(model) == saved(isoboost.train(params, DMatrix(x.toarray(), y), 5))
    assert_array_equal(model.inplace_predict(x), model.inplace_predict(x.toarray()))
    contributions = model.predict(DMatrix(x), pred_contribs=True)
    assert_allclose(contributions[:, :-1], x.toarray() * weights_of(model)[:-1], rtol=1e-6)


def test_units_and_rows_without_weight_do_not_matter():
    data = sample()
    expected = weights_of(data.train(**LINEAR))
    data.x = np.vstack([data.x * 2.0**-40, np.full(5, 1e20)])
    data.y, data.weight = np.append(data.y, 7), np.append(data.weight, 0)

    found = weights_of(data.train(**LINEAR))

    assert_array_equal(found[:-1] * 2.0**-40, expected[:-1])


def test_a_custom_objective_gives_the_built_in_model():
    data = sample(weighted=False)
    params = {**LINEAR, "base_score": 0}

    def squared(margins, matrix):
        return margins - matrix.get_label(), np.ones_like(margins)

    model = isoboost.train(params, data.matrix(), 3, obj=squared)

    assert_array_equal(weights_of(model), weights_of(data.train(3, **params)))


def test_tolerance_stops_the_weights_and_constraints_set_their_signs():
    data = sample()
    stopped = [weights_of(data.train(n, **LINEAR, tolerance=0.01)) for n in (20, 30)]
    assert_array_equal(*stopped)
    assert 0 < np.abs(stopped[0] - weights_of(data.train(30, **LINEAR))).max() < 0.05

    free = data.train(**LINEAR)
    assert weights_of(free)[0] > 0.5
    assert weights_of(data.train(**LINEAR, monotone_constraints=(-1,)))[0] == 0
    assert saved(data.train(**LINEAR, monotone_constraints=(1,))) == saved(free)
    with pytest.raises(XGBoostError, match="a weight of the model to continue"):
        isoboost.train({"monotone_constraints": (-1,)}, data.matrix(), 1, xgb_model=free)


def test_interactions_and_a_background_add_up_to_the_margin(device):
    data = sample("multiclass", rows=50, gaps=False)
    model = data.train(**LINEAR, device=device)
    slopes = weights_of(model).reshape(6, 3)[:-1].T

    pairs = model.predict(data.matrix(), pred_interactions=True)
    values, bias = isoboost.interpret.shap_values(model, data.x, X_background=data.x[:9])

    contributions = model.predict(data.matrix(), pred_contribs=True)
    assert_array_equal(pairs, contributions[..., None] * np.eye(6))
    assert_allclose(values, (data.x - data.x[:9].mean(0))[:, None] * slopes, atol=1e-6)
    margins = model.predict(data.matrix(), output_margin=True)
    assert_allclose(values.sum(-1) + bias, margins, atol=1e-5)


def test_a_classifiers_coefficients_give_its_margins(tmp_path):
    x, y = load_wine(return_X_y=True)
    x = (x - x.mean(0)) / x.std(0)
    isoboost.XGBClassifier(**LINEAR, n_estimators=10).fit(x, y).save_model(tmp_path / "m.json")
    model = isoboost.XGBClassifier()

    model.load_model(tmp_path / "m.json")

    assert model.booster == "gblinear"
    assert model.score(x, y) > 0.97
    margins = model.predict(x, output_margin=True)
    assert_allclose(x @ model.coef_.T + model.intercept_, margins, atol=1e-4)
    sizes = np.abs(model.coef_.T)
    assert_allclose(model.feature_importances_, sizes / sizes.sum(), rtol=1e-5)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(x, output_margin=True), margins)


def test_early_stopping_returns_the_best_rounds_weights():
    x, y = load_diabetes(return_X_y=True)
    options = {**LINEAR, "learning_rate": 0.2}
    fit = {"X": x[:15], "y": y[:15], "eval_set": [(x[15:], y[15:])], "verbose": False}

    model = isoboost.XGBRegressor(**options, early_stopping_rounds=3).fit(**fit)

    rounds = model.best_iteration + 1
    assert rounds < len(model.evals_result()["validation_0"]["rmse"])
    assert_array_equal(
        model.coef_, isoboost.XGBRegressor(**options, n_estimators=rounds).fit(**fit).coef_
    )
    keep = [EarlyStopping(rounds=3, save_best=False)]
    last = isoboost.XGBRegressor(**options, callbacks=keep).fit(**fit)
    assert_allclose(last.predict(x), x @ last.coef_ + last.intercept_, rtol=1e-4)


def test_a_configuration_carries_the_booster_and_its_defaults():
    data = sample(rows=50)
    for params in (LINEAR, {**LINEAR, "eta": 0.3, "lambda": 1, "feature_selector": "greedy"}):
        model = isoboost.Booster()
        model.load_config(isoboost.Booster(params).save_config())
        model.update(data.matrix(), 0)
        assert saved(model) == saved(data.train(1, **params))


def damaged(model, **changes):
    document = json.loads(saved(model))
    document["learner"]["gradient_booster"]["model"].update(changes)
    return isoboost.Booster(model_file=json.dumps(document).encode())


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m, d: m.predict(d.matrix(), pred_leaf=True), "no leaves"),
        (lambda m, d: m.predict(d.matrix(), iteration_range=(0, 2)), "all of its 3 rounds"),
        (lambda m, d: m[:2], "all of its 3 rounds"),
        (lambda m, d: m.predict(d.matrix(isoboost.QuantileDMatrix)), "Use a DMatrix"),
        (lambda m, d: isoboost.train(LINEAR, d.matrix(isoboost.QuantileDMatrix)), "Use a DMatrix"),
        (
            lambda m, d: isoboost.train(
                LINEAR, DMatrix(pd.DataFrame({"c": pd.Categorical(d.y > 0)}), d.y)
            ),
            "'c' is categorical",
        ),
        (lambda m, d: m.update(DMatrix(d.x * np.inf, d.y), 0), "not finite"),
        (lambda m, d: m.get_score(importance_type="gain"), "only 'weight'"),
        (lambda m, d: m.get_dump(dump_format="dot"), "no trees"),
        (lambda m, d: m.trees_to_dataframe(), "no trees"),
        (lambda m, d: m.set_param("booster", "gbtree"), "already is linear"),
        (lambda m, d: d.train().set_param(LINEAR), "already has trees"),
        (lambda m, d: d.train(updater="shotgun"), "needs booster='gblinear'"),
        (lambda m, d: d.train(**LINEAR, updater="prune"), "takes 'shotgun'"),
        (lambda m, d: damaged(m, weights=[1.0]), "has 1 entries, but needs 6"),
        (lambda m, d: damaged(m, boosted_rounds=-1), "boosted_rounds"),
    ],
)
def test_what_a_linear_model_cannot_do_is_refused_and_changes_nothing(use, message):
    data = sample(rows=50, features=5, gaps=False)
    data.x[data.x == 0] = 1
    model = data.train(**LINEAR)
    before = saved(model)

    with pytest.raises(XGBoostError, match=message):
        use(model, data)

    assert saved(model) == before


def test_the_other_boosters_parameters_warn():
    with pytest.warns(UserWarning, match="'max_depth' is not used by booster='gblinear'"):
        sample(rows=50).train(**LINEAR, max_depth=3)
    with pytest.warns(UserWarning, match="'top_k' is not used by booster='gbtree'"):
        sample(rows=50).train(top_k=3)
