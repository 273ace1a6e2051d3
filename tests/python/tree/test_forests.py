"""A random forest's leaves minimise the loss of their rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

import isoboost
from objective_cases import CASES
from samples import MANY_ROWS, assert_same_model, integers, sample

FOREST = {"num_parallel_tree": 3, "eta": 1, "lambda": 1e-5}
ROWS = 3000
GROUP = (integers(1, ROWS, 10) == 0) * 1
X, PROBE = GROUP[:, None], np.array([[0], [1]])
DRAW = integers(2, ROWS, 1000) / 1000
RARE = (np.where(GROUP, 0.4, 0.02) > DRAW) * 1


def group_means(values):
    return np.array([values[group == GROUP].mean(axis=0) for group in (0, 1)])


def forest(device, matrix, **params):
    return isoboost.train({**FOREST, "device": device, **params}, matrix, 1)


@pytest.mark.parametrize("trees", [1, 10])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_predicts_each_groups_shares(device, classes, trees):
    pytest.importorskip("sklearn")
    y = RARE + (classes == 3) * 2 * (DRAW > 0.9)

    model = isoboost.XGBRFClassifier(n_estimators=trees, device=device).fit(X, y)

    assert_allclose(model.predict_proba(PROBE), group_means(np.eye(classes)[y]), rtol=0.01)


@pytest.mark.parametrize("objective", ["reg:squarederror", "count:poisson", "reg:gamma"])
def test_a_regressor_predicts_each_groups_mean_under_tiny_weights(device, objective):
    pytest.importorskip("sklearn")
    y = (1 + DRAW) * np.where(GROUP, 50, 1)
    model = isoboost.XGBRFRegressor(n_estimators=5, objective=objective, device=device)

    model.fit(X, y, sample_weight=np.full(ROWS, 1e-10))

    assert_allclose(model.predict(PROBE), group_means(y), rtol=0.02)


def test_leaves_allow_for_an_offset(device):
    exposure = 1 + integers(3, ROWS, 50)
    y = np.floor(exposure * np.where(GROUP, 8, 0.5) * DRAW)
    matrix = isoboost.DMatrix(X, y, base_margin=np.log(exposure))

    model = forest(device, matrix, objective="count:poisson")

    rates = model.inplace_predict(PROBE, base_margin=np.zeros(2))
    assert_allclose(rates, group_means(y) / group_means(exposure), rtol=1e-3)


def test_cox_leaves_give_the_hazard_ratio(device):
    time = -np.log(DRAW + 1e-4) / np.where(GROUP, 6, 1)
    at_risk = time[None, :] >= time[:, None]
    counts = at_risk @ (1 - GROUP), at_risk @ GROUP
    best = minimize_scalar(lambda b: (np.log(counts[0] + counts[1] * np.exp(b)) - b * GROUP).sum())

    low, high = forest(device, isoboost.DMatrix(X, time), objective="survival:cox").inplace_predict(
        PROBE
    )

    assert high / low == pytest.approx(np.exp(best.x), rel=0.02)


def test_a_leaf_of_one_class_stays_finite(device):
    model = forest(device, isoboost.DMatrix(X, GROUP), objective="binary:logistic")

    wrong = np.abs(model.inplace_predict(PROBE) - [0, 1])

    assert_allclose(wrong * np.bincount(GROUP), 0.5, rtol=0.01)  # half a row of the other class


def test_a_hinge_forest_finds_the_lighter_class(device):
    model = forest(device, isoboost.DMatrix(X, GROUP), objective="binary:hinge")

    assert_array_equal(model.inplace_predict(PROBE), [0, 1])


def test_without_refitting_a_leaf_is_one_newton_step(device):
    share = RARE.mean()
    matrix = isoboost.DMatrix(X, RARE)

    model = forest(device, matrix, objective="binary:logistic", refit_leaves=False)

    step = (group_means(RARE) - share) / (share * (1 - share))
    assert_allclose(model.inplace_predict(PROBE), expit(logit(share) + step), rtol=1e-4)


@pytest.mark.parametrize("objective", ["binary:logistic", "reg:absoluteerror", "count:poisson"])
def test_monotone_constraints_hold(device, objective):
    x = integers(4, (ROWS, 2), 40) / 40
    y = x[:, 0] + 0.4 * np.sin(14 * x[:, 0]) + x[:, 1] + DRAW + 1
    matrix = isoboost.DMatrix(x, y > 2.5 if "binary" in objective else y)
    grid = np.stack(np.meshgrid(*[np.arange(40) / 40] * 2, indexing="ij"), -1).reshape(-1, 2)

    model = forest(device, matrix, objective=objective, monotone_constraints=(1, 0))

    steps = np.diff(model.inplace_predict(grid).reshape(40, 40), axis=0)
    assert steps.min() >= 0 < steps.max()


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
@pytest.mark.parametrize("name", CASES)
def test_every_device_and_number_of_shards_gives_one_forest(device, name, strategy):
    params = {**FOREST, "subsample": 0.8, "multi_strategy": strategy}
    expected, _ = CASES[name].train(isoboost, 1, **params, device="cpu")

    for where in [device] if name == "cox" else [device, f"{device}:0,0,0"]:
        assert_same_model(CASES[name].train(isoboost, 1, **params, device=where)[0], expected)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_boosting_goes_on_from_a_forest_as_from_its_file(device, task):
    data = sample(task, MANY_ROWS, categories=(9,))
    params = {**data.params, **FOREST, "subsample": 0.8, "max_leaves": 12}
    first = isoboost.train({**params, "device": "cpu", "nthread": 1}, data.matrix(), 1)
    matrix = data.matrix()

    whole = isoboost.train({**params, "device": device, "nthread": 3}, matrix, 2)

    assert_same_model(whole, isoboost.train(params, matrix, 1, xgb_model=first.save_raw()))
    margins = whole.predict(matrix, output_margin=True)
    assert_allclose(whole.predict(matrix, pred_contribs=True).sum(-1), margins, atol=1e-4)
