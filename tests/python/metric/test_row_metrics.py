"""The metrics of regression, counts and survival, and those of several columns of labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import isoboost
from isoboost.core import XGBoostError
from objective_cases import CASES
from samples import integers

PARAMS = {"huber_slope": 0.75, "quantile_alpha": 0.25, "expectile_alpha": 0.25}

# Each takes labels and predictions.
TERMS = {
    "rmse": lambda y, p: (y - p) ** 2,
    "rmsle": lambda y, p: (np.log1p(y) - np.log1p(p)) ** 2,
    "mae": lambda y, p: np.abs(y - p),
    "mape": lambda y, p: np.abs(1 - p / y),
    "mphe": lambda y, p: special.pseudo_huber(0.75, y - p),
    "quantile": lambda y, p: np.maximum(0.25 * (y - p), 0.75 * (p - y)),
    "expectile": lambda y, p: np.where(y > p, 0.25, 0.75) * (y - p) ** 2,
    "poisson-nloglik": lambda y, p: special.gammaln(y + 1) + p - y * np.log(p),
    "gamma-deviance": lambda y, p: 2 * (stats.expon.logpdf(y, 0, y) - stats.expon.logpdf(y, 0, p)),
    "gamma-nloglik": lambda y, p: -stats.expon.logpdf(y, scale=p),
    "tweedie-nloglik@1.25": lambda y, p: 4 * y * p**-0.25 + p**0.75 / 0.75,
    "tweedie-nloglik@1": lambda y, p: p - y * np.log(p),
    "tweedie-nloglik": lambda y, p: 2 * y / np.sqrt(p) + 2 * np.sqrt(p),
}


def score(model, matrix, metric, **params):
    model = model.copy()
    model.set_param({"eval_metric": metric, **params})
    return float(model.eval(matrix).rsplit(":", 1)[1])


def score_margins(metric, margins, labels, weight=None, **params):
    matrix = isoboost.DMatrix(np.zeros((len(labels), 1)), labels, weight=weight)
    matrix.set_base_margin(margins)
    return score(isoboost.Booster(), matrix, metric, **params)


@pytest.mark.parametrize(
    ("name", "metric"),
    [(name, metric) for metric in TERMS for name in ("gamma", "squared_log")]
    + [("poisson_step", metric) for metric in TERMS if metric not in ("quantile", "expectile")],
)
def test_a_mean_is_its_formula(device, name, metric):
    model, matrix = CASES[name].train(isoboost, 2)
    if name == "poisson_step":  # it has three targets
        matrix.set_label(matrix.get_label() + 1)

    actual = score(model, matrix, metric, device=device, **PARAMS)

    terms = TERMS[metric](matrix.get_label().astype(float), model.predict(matrix).astype(float))
    mean = np.average(terms, axis=0, weights=matrix.get_weight().astype(float)).mean()
    assert_allclose(actual, np.sqrt(mean) if metric.startswith("rms") else mean, rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "metrics"),
    [
        ("gamma", "rmsle mape mphe poisson-nloglik gamma-nloglik tweedie-nloglik@1.7"),
        ("tweedie", "gamma-deviance"),
        ("logistic", "error@0.3 rmse mae poisson-nloglik ams@0"),
        ("logistic_labels", "logloss error error@0.7 rmse auc aucpr"),
        ("hinge", "rmse error"),
        ("logit", "error@0.5 error@0 auc"),
        ("aft_extreme", "interval-regression-accuracy"),
    ],
)
def test_metrics_are_xgboosts(name, metrics):
    xgboost = pytest.importorskip("xgboost", reason="XGBoost is not installed")
    theirs, their_matrix = CASES[name].train(xgboost, 3)
    ours = isoboost.Booster(model_file=theirs.save_raw())
    matrix = isoboost.DMatrix(**CASES[name].arguments())
    if xgboost.__version__ < "3.4":  # its areas take one column of labels
        metrics = metrics.removesuffix(" auc aucpr")

    for metric in metrics.split():
        expected = score(theirs, their_matrix, metric)
        assert_allclose(score(ours, matrix, metric), expected, rtol=1e-5, err_msg=metric)


def test_the_log_loss_of_raw_logits_is_that_of_their_probabilities():
    margins, labels = [-3, 0.25, 4], [0, 1, 0]

    actual = score_margins("logloss", margins, labels, objective="binary:logitraw")

    assert_allclose(actual, np.mean(np.logaddexp(0, [-3, -0.25, 4])), rtol=1e-6)


def test_the_normal_loss_is_that_of_the_density(device):
    model, matrix = CASES["normal"].train(isoboost, 2)
    mean, log_variance = model.predict(matrix).astype(float).T

    actual = score(model, matrix, "normal-nloglik", device=device)

    terms = -stats.norm.logpdf(matrix.get_label(), mean, np.exp(log_variance / 2))
    assert_allclose(actual, np.average(terms, weights=matrix.get_weight()), rtol=1e-10)


def test_rmsle_is_finite_for_predictions_of_minus_one_or_less():
    assert_allclose(score_margins("rmsle", [-1, -5], [0, 0]), -np.log(1e-6), rtol=1e-9)


def test_mape_is_infinite_if_a_zero_label_is_missed():
    assert score_margins("mape", [1, 1], [0, 2]) == np.inf
    assert score_margins("mape", [0, 1], [0, 2]) == 0.25


@pytest.mark.parametrize("share", [0, 0.125, 0.5, 1])
@pytest.mark.parametrize("values", [7, 2**20])
def test_ams_counts_tied_rows_alike(device, share, values):
    margins, weight = integers(1, 400, values), (integers(2, 400, 50) + 1) / 8
    labels = margins / values + integers(3, 400, 100) / 100 > 1

    def significance(taken):
        s, b = weight @ (taken * labels), weight @ (taken * ~labels) + 10
        return np.sqrt(2 * ((s + b) * np.log1p(s / b) - s))

    if 0 < share < 1:
        threshold = np.sort(margins)[-int(share * 400)]
        above, tied = margins > threshold, margins == threshold
        expected = significance(above + tied * (share * 400 - above.sum()) / tied.sum())
    else:
        expected = max(significance(margins > threshold) for threshold in np.unique(margins))

    actual = score_margins(f"ams@{share}", margins, labels, weight, device=device)

    assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob", "multi:softmax"])
def test_saturated_probabilities_do_not_flatten_auc(device, objective):
    logits = np.concatenate([integers(1, 100, 200) + 20, -110 - integers(2, 100, 200)])
    labels = logits + integers(3, 200, 400) > 200
    params = {"objective": objective, "device": device}
    margins = logits
    if objective.startswith("multi"):
        params["num_class"], margins = 2, np.c_[np.zeros(200), logits]

    actual = score_margins("auc", margins, labels, **params)

    assert_allclose(actual, roc_auc_score(labels, logits), rtol=1e-12)


@pytest.mark.parametrize(
    ("metric", "label", "message"),
    [
        ("rmsle", -1, r"label\[1\] is -1.*above -1"),
        ("poisson-nloglik", -1, r"label\[1\] is -1.*at least 0"),
        ("tweedie-nloglik@2", 1, "from 1 to below 2"),
        ("ams@1.5", 1, "from 0 to 1"),
        ("mape@1", 1, "takes nothing"),
        ("quantile", 1, "quantile_alpha has 0 values"),
        ("normal-nloglik", 1, "a mean and a log variance.*has 1 output"),
        ("aft-nloglik", 1, "label_lower_bound is not set"),
    ],
)
def test_what_a_metric_cannot_score_is_refused(metric, label, message):
    with pytest.raises(XGBoostError, match=message):
        score_margins(metric, [1, 1], [1, label])
