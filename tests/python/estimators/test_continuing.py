"""An estimator that continues a model keeps its objective, unless it is given another."""

import pickle

import numpy as np
import pytest

import isoboost
from isoboost.core import XGBoostError
from samples import assert_same_model, judged, learner_of, sample

pytest.importorskip("sklearn")

from sklearn.base import clone

from isoboost import XGBClassifier, XGBRanker, XGBRegressor

DATA = sample(rows=200)
X, COUNTS, TWO = DATA.x, np.round(np.abs(DATA.y) * 9), DATA.y > 0
RANKED = judged("rank:map", rows=200, queries=9)


def squared(y_true, y_pred):
    return 2 * (y_pred - y_true), np.full_like(y_pred, 3)


@pytest.mark.parametrize(
    ("kind", "params", "rows"),
    [
        (XGBRegressor, {"objective": "count:poisson"}, {"X": X, "y": COUNTS}),
        (
            XGBRegressor,
            {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]},
            {"X": X, "y": COUNTS},
        ),
        (XGBClassifier, {"objective": "binary:hinge"}, {"X": X, "y": TWO}),
        (XGBClassifier, {"objective": "multi:softmax"}, {"X": X, "y": COUNTS % 3}),
        (
            XGBRanker,
            {"objective": "rank:map"},
            {"X": RANKED["data"], "y": RANKED["label"], "qid": RANKED["qid"]},
        ),
    ],
)
def test_the_objective_is_kept(kind, params, rows):
    first = kind(n_estimators=2, **params).fit(**rows)
    expected = kind(n_estimators=4, **params).fit(**rows).get_booster()
    plain = kind(n_estimators=2)

    for more in (plain, clone(plain), pickle.loads(pickle.dumps(plain))):
        for source in (first, first.get_booster().save_raw()):
            assert_same_model(more.fit(**rows, xgb_model=source).get_booster(), expected)
    assert plain.get_xgb_params()["objective"] == params["objective"]
    assert_same_model(plain.fit(**rows).get_booster(), clone(plain).fit(**rows).get_booster())


def test_an_objective_that_is_given_holds_even_if_it_is_the_default():
    first = XGBRegressor(n_estimators=1, objective="reg:absoluteerror").fit(X, COUNTS)
    given = XGBRegressor(n_estimators=1, objective="reg:squarederror")
    set_later = XGBRegressor(n_estimators=1).set_params(objective="reg:squarederror")

    for more in (given, set_later, clone(given), pickle.loads(pickle.dumps(given))):
        more.fit(X, COUNTS, xgb_model=first)
        assert learner_of(more.get_booster())["objective"]["name"] == "reg:squarederror"


def test_an_estimators_function_is_kept():
    model = XGBRegressor(n_estimators=1, objective=squared).fit(X, COUNTS)

    for _ in range(2):
        model = XGBRegressor(n_estimators=1).fit(X, COUNTS, xgb_model=model)

    expected = XGBRegressor(n_estimators=3, objective=squared).fit(X, COUNTS)
    assert_same_model(model.get_booster(), expected.get_booster())


@pytest.mark.parametrize(
    "stored",
    [lambda b: b, lambda b: b[:1], lambda b: b.save_raw(), lambda b: pickle.loads(pickle.dumps(b))],
    ids=["booster", "slice", "file", "pickle"],
)
def test_a_custom_objective_must_be_given_again_or_replaced_by_name(stored):
    start = stored(XGBRegressor(n_estimators=1, objective=squared).fit(X, COUNTS).get_booster())
    matrix = isoboost.DMatrix(X, COUNTS)

    with pytest.raises(XGBoostError, match=r"custom objective.*obj.*objective='reg:squarederror'"):
        isoboost.train({}, matrix, 1, xgb_model=start)
    with pytest.raises(XGBoostError, match="custom objective"):
        XGBRegressor(n_estimators=1).fit(X, COUNTS, xgb_model=start)

    again = XGBRegressor(n_estimators=1, objective=squared).fit(X, COUNTS, xgb_model=start)
    unbroken = XGBRegressor(n_estimators=2, objective=squared).fit(X, COUNTS)
    assert_same_model(again.get_booster(), unbroken.get_booster())
    named = isoboost.train({"objective": "reg:squarederror"}, matrix, 1, xgb_model=start)
    assert isoboost.train({}, matrix, 1, xgb_model=named.save_raw()).num_boosted_rounds() == 3


def test_one_booster_may_mix_given_gradients_with_its_objective():
    matrix = isoboost.DMatrix(X, COUNTS)
    booster = isoboost.Booster()

    booster.boost(matrix, 0, grad=-COUNTS, hess=np.ones_like(COUNTS))
    booster.update(matrix, 1)

    assert booster.num_boosted_rounds() == 2


def test_a_classifier_asks_for_the_objective_to_continue_a_regression():
    start = isoboost.train({}, isoboost.DMatrix(X, TWO), 1)

    with pytest.raises(XGBoostError, match="predicts no classes"):
        XGBClassifier(n_estimators=1).fit(X, TWO, xgb_model=start)
