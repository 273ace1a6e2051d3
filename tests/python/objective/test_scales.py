"""Boosted trees and forests find each group's best constant, in any units of labels and weights."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import isoboost
from isoboost.core import XGBoostError
from objective_cases import CASES
from samples import assert_same_model, integers

ROWS = 2000
GROUP = np.digitize(integers(1, ROWS, 10), [5, 8])
X, PROBE = GROUP[:, None], np.arange(3)[:, None]
Y = np.array([1, 3, 9])[GROUP] * (0.5 + integers(2, ROWS, 1000) / 1000)
FOREST = {"num_parallel_tree": 2, "eta": 1, "lambda": 1e-5}
STYLES = {"boosted": ({}, 150), "forest": (FOREST, 1)}


def root(slope, y):
    return brentq(lambda m: slope(m - y).sum(), y.min(), y.max(), xtol=1e-300, rtol=1e-9)


def expectiles(y):
    return [root(lambda r, a=a: r * np.where(r > 0, 1 - a, a), y) for a in (0.2, 0.8)]


def log_mean(y):
    return np.expm1(np.log1p(y).mean())


MINIMA = {
    "reg:squarederror": np.mean,
    "reg:squaredlogerror": log_mean,
    "reg:squaredlog1perror": log_mean,
    "reg:pseudohubererror": lambda y: root(lambda r: r / np.hypot(1, r), y),
    "reg:absoluteerror": np.median,
    "reg:quantileerror": lambda y: np.quantile(y, [0.2, 0.8]),
    "reg:expectileerror": expectiles,
    "reg:normal": lambda y: [y.mean(), y.std()],
    "count:poisson": np.mean,
    "reg:gamma": np.mean,
    "reg:tweedie": np.mean,
    "survival:aft": lambda y: np.exp(np.log(y).mean()),
}
ALPHAS = {"reg:quantileerror": "quantile_alpha", "reg:expectileerror": "expectile_alpha"}


def assert_learnt(objective, style, y, weight, device, minimum):
    params, rounds = STYLES[style]
    params = {**params, "objective": objective, "device": device}
    if objective in ALPHAS:
        params[ALPHAS[objective]] = [0.2, 0.8]
    names = ["label_lower_bound", "label_upper_bound"] if "aft" in objective else ["label"]
    matrix = isoboost.DMatrix(X, weight=weight, **dict.fromkeys(names, y))

    found = isoboost.train(params, matrix, rounds).inplace_predict(PROBE).astype(float)

    if objective == "reg:normal":
        found[:, 1] = np.exp(found[:, 1] / 2)
    is_smoothed = objective in ("reg:absoluteerror", "reg:quantileerror", "reg:pseudohubererror")
    expected = [minimum(y[group == GROUP]) for group in range(3)]
    assert_allclose(found, expected, rtol=0.04 if is_smoothed else 0.01)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e9])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("objective", MINIMA)
def test_labels_in_any_unit(device, objective, style, unit):
    assert_learnt(objective, style, Y * unit, None, device, MINIMA[objective])


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("objective", ["reg:logistic", "count:poisson", "reg:tweedie"])
def test_tiny_rates(device, objective, style):
    assert_learnt(objective, style, Y * 1e-9, None, device, np.mean)


@pytest.mark.parametrize("weight", [1 / ROWS, 1e-12])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("objective", MINIMA)
def test_weights_in_any_unit(device, objective, style, weight):
    assert_learnt(objective, style, Y, np.full(ROWS, weight), device, MINIMA[objective])


@pytest.mark.parametrize(("unit", "times"), [(1, 100), (100, 10), (1e5, 1000)])
def test_squared_log_error_reaches_a_small_group_far_above_the_rest(device, unit, times):
    high = np.arange(ROWS) % 100 == 0
    y = unit * np.where(high, times, 1) * (0.9 + integers(3, ROWS, 1000) / 5000)
    params = {"objective": "reg:squaredlogerror", "device": device}

    model = isoboost.train(params, isoboost.DMatrix(high[:, None], y), 100)

    found = model.inplace_predict(np.array([[0], [1]]))
    assert_allclose(found, [log_mean(y[~high]), log_mean(y[high])], rtol=0.06)


def test_expectiles_closer_than_a_model_can_hold_are_refused():
    params = {"objective": "reg:expectileerror", "expectile_alpha": [0.2, 0.8]}

    with pytest.raises(XGBoostError, match="Scale up label"):
        isoboost.train(params, isoboost.DMatrix(X, Y * 1e-9), 1)


# Weights

ROW_WISE = [name for name, case in CASES.items() if not case.objective.startswith("rank:")]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", ROW_WISE)
def test_weights_act_as_repeated_rows(device, name, style):
    fields, weight = CASES[name].arguments(weighted=False), integers(7, 600, 4)
    repeated = {key: np.repeat(values, weight, axis=0) for key, values in fields.items()}
    params = {**CASES[name].params, **STYLES[style][0], "device": device}
    matrices = isoboost.DMatrix(**fields, weight=weight), isoboost.DMatrix(**repeated)

    models = [isoboost.train(params, matrix, min(STYLES[style][1], 3)) for matrix in matrices]

    margins = [model.inplace_predict(fields["data"], predict_type="margin") for model in models]
    assert_allclose(*margins, atol=2e-3)


@pytest.mark.parametrize("name", ["logistic", "hinge", "softprob", "cox", "ndcg"])
def test_tiny_weights_give_the_splits_of_ordinary_ones(device, name):
    fields = CASES[name].arguments()
    params = {**CASES[name].params, "device": device}
    weights = [np.full(len(fields["weight"]), size) for size in (1, 2.0**-30)]

    plain, tiny = (
        isoboost.train(params, isoboost.DMatrix(**{**fields, "weight": weight}), 2)
        for weight in weights
    )

    assert tiny.get_score() == plain.get_score() != {}


@pytest.mark.parametrize("given", [{"min_child_weight": 1}, {"lambda": 1}])
def test_a_given_penalty_that_leaves_no_room_to_learn_is_refused(device, given):
    matrix = isoboost.DMatrix(X, Y, weight=np.full(ROWS, 1e-6))

    with pytest.raises(XGBoostError, match="Scale up weight, or lower min_child_weight and lambda"):
        isoboost.train({**given, "device": device}, matrix, 1)


@pytest.mark.parametrize("carry", [lambda m: pickle.loads(pickle.dumps(m)), lambda m: m.save_raw()])
def test_tiny_weights_resume_and_shard_to_one_model(device, carry):
    matrix = isoboost.DMatrix(X, Y, weight=Y / Y.sum())
    params = {"device": f"{device}:0,0,0"}

    resumed = isoboost.train(params, matrix, 2, xgb_model=carry(isoboost.train(params, matrix, 2)))

    assert_same_model(resumed, isoboost.train({"device": "cpu"}, matrix, 4))
    assert len(set(resumed.inplace_predict(PROBE))) == 3


@pytest.mark.parametrize("name", ["expectiles", "poisson", "tweedie"])
def test_tiny_labels_give_one_model(device, name):
    matrix, params = isoboost.DMatrix(X, Y * 1e-4), CASES[name].params

    model = isoboost.train({**params, "device": f"{device}:0,0,0"}, matrix, 3)

    assert_same_model(model, isoboost.train({**params, "device": "cpu"}, matrix, 3))


# Labels that float32 cannot hold


@pytest.mark.parametrize(
    "label",
    [1e9 + Y, 1_700_000_000 + GROUP, 1 + 1e-9 * Y, 1e-50 * Y, np.c_[Y, 1e9 + Y]],
    ids=["offset", "integers", "near one", "underflow", "second column"],
)
def test_labels_that_float32_would_flatten_are_refused(label):
    with pytest.raises(XGBoostError, match="Subtract a constant from label"):
        isoboost.DMatrix(X, label)


@pytest.mark.parametrize(
    "label",
    [np.full(ROWS, 1e9 + 0.1), np.where(GROUP, 0.1 + 0.2, 0.3), 1e9 * Y, 2**23 + GROUP],
    ids=["constant", "noise", "large", "exact"],
)
def test_labels_that_float32_keeps_are_accepted(label):
    assert_allclose(isoboost.DMatrix(X, label).get_label(), label, rtol=1e-7)


@pytest.mark.gpu
def test_labels_on_a_gpu_are_checked_alike():
    cupy = pytest.importorskip("cupy")
    isoboost.DMatrix(cupy.asarray(X), cupy.asarray(Y)[::-1])

    with pytest.raises(XGBoostError, match="Subtract a constant from label"):
        isoboost.DMatrix(cupy.asarray(X), cupy.asarray(1e9 + Y)[::-1])
