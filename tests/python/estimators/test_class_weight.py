"""class_weight has scikit-learn's meaning."""

import numpy as np
import pytest

import isoboost
from isoboost.core import XGBoostError
from samples import assert_same_model, integers, sample

pytest.importorskip("sklearn")

from sklearn.utils.class_weight import compute_sample_weight

DATA = sample("multiclass", rows=300)
X, NUMBERS = DATA.x, DATA.y.astype(int)
Y = np.array(["low", "middle", "high"])[NUMBERS]


def fit(y=Y, kind="XGBClassifier", weight=None, **params):
    model = getattr(isoboost, kind)(n_estimators=3, max_depth=3, **params)
    return model.fit(X, y, sample_weight=weight, verbose=False)


@pytest.mark.parametrize("kind", ["XGBClassifier", "XGBRFClassifier"])
@pytest.mark.parametrize(
    ("y", "class_weight"),
    [
        (Y, "balanced"),
        (Y, {"high": 4}),
        (Y, {"low": 0.5, "middle": 1, "high": 4, "absent": 9}),
        (NUMBERS == 0, {True: 3}),
        (np.column_stack([NUMBERS == 0, NUMBERS == 1]) * 1, "balanced"),
        (np.column_stack([NUMBERS == 0, NUMBERS == 1]) * 1, [{0: 1, 1: 2}, {0: 3, 1: 1}]),
    ],
)
def test_it_gives_scikit_learns_weights(device, kind, y, class_weight):
    model = fit(y, kind, class_weight=class_weight, device=device)

    expected = fit(y, kind, compute_sample_weight(class_weight, y))
    assert_same_model(model.get_booster(), expected.get_booster())


def test_it_multiplies_sample_weight_also_in_held_out_rows():
    model = fit(weight=DATA.weight, class_weight={"high": 4}, validation_fraction=0.2)

    expected = fit(weight=DATA.weight * np.where(Y == "high", 4, 1), validation_fraction=0.2)
    assert_same_model(model.get_booster(), expected.get_booster())
    assert model.evals_result() == expected.evals_result()


def test_balanced_counts_weights_as_repeated_rows():
    counts = integers(1, 300, 4) * (NUMBERS + 1)
    repeated = compute_sample_weight("balanced", Y.repeat(counts))
    factors = dict(zip(Y.repeat(counts), repeated, strict=True))

    model = fit(weight=counts, class_weight="balanced")

    expected = fit(weight=counts * np.array([factors[label] for label in Y]))
    assert_same_model(model.get_booster(), expected.get_booster())


def test_an_eval_set_keeps_its_own_weights():
    model = isoboost.XGBClassifier(n_estimators=2, class_weight="balanced", eval_metric="merror")

    model.fit(X, Y, eval_set=[(X, Y)], verbose=False)

    logged = model.evals_result()["validation_0"]["merror"][-1]
    assert logged == pytest.approx(np.mean(model.predict(X) != Y))


@pytest.mark.parametrize(
    ("class_weight", "words"),
    [
        ("even", "must be 'balanced' or a dict"),
        ([1, 2, 3], "must be 'balanced' or a dict"),
        ({0: 2}, "has the label 0"),
        ({"low": -1}, "finite number"),
        ({"low": "2"}, "finite number"),
    ],
)
def test_a_bad_class_weight_is_refused(class_weight, words):
    with pytest.raises(XGBoostError, match=words):
        fit(class_weight=class_weight)


def test_bad_sample_weights_and_a_regressor_are_refused():
    with pytest.raises(XGBoostError, match="sample_weight has shape"):
        fit(weight=np.ones(299), class_weight="balanced")
    with pytest.raises(XGBoostError, match=r"weight\[7\]"):
        fit(weight=np.where(np.arange(300) == 7, np.nan, 1), class_weight="balanced")
    with pytest.raises(XGBoostError, match="'class_weight' is unknown"):
        fit(NUMBERS, "XGBRegressor", class_weight="balanced")
