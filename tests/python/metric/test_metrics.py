"""Row-wise metrics agree with scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

import isoboost
from samples import MANY_ROWS, sample


def error_above(threshold):
    return lambda y, p, **weights: metrics.zero_one_loss(y, p > threshold, **weights)


ORACLES = {
    "regression": {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error},
    "binary": {
        "logloss": metrics.log_loss,
        "error": error_above(0.5),
        "error@0.7": error_above(0.7),
        "rmse": metrics.root_mean_squared_error,
    },
    "multiclass": {
        "mlogloss": lambda y, p, **w: metrics.log_loss(y, p / p.sum(axis=1, keepdims=True), **w),
        "merror": lambda y, p, **w: metrics.zero_one_loss(y, p.argmax(axis=1), **w),
    },
}


def scores_of(line):
    return {name: float(value) for name, value in (f.rsplit(":", 1) for f in line.split("\t")[1:])}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [33, MANY_ROWS])
@pytest.mark.parametrize("task", ORACLES)
def test_metrics_equal_scikit_learns(device, task, rows, weighted):
    data = sample(task, rows + 500, weighted=weighted)
    parts = {"train": data.rows(slice(500)), "held": data.rows(slice(500, None))}
    evals = [(part.matrix(), name) for name, part in parts.items()]
    params, log = {**data.params, "eval_metric": [*ORACLES[task]], "device": device}, {}

    model = isoboost.train(params, evals[0][0], 2, evals=evals, evals_result=log, verbose_eval=0)

    for name, part in parts.items():
        assert [*log[name]] == [*ORACLES[task]]
        for rounds in (1, 2):
            p = model.inplace_predict(part.x, iteration_range=(0, rounds)).astype(np.float64)
            for metric, oracle in ORACLES[task].items():
                weight = None if part.weight is None else part.weight.astype(np.float64)
                expected = oracle(part.y.astype(np.float64), p, sample_weight=weight)
                assert log[name][metric][rounds - 1] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("task", "metric"), [("regression", "rmse"), ("binary", "logloss"), ("multiclass", "mlogloss")]
)
def test_each_objective_has_its_default_metric(task, metric):
    data = sample(task, 100)

    line = data.train().eval(data.matrix(), "held", 7)

    assert line.startswith("[7]\t")
    assert [*scores_of(line)] == [f"held-{metric}"]
    assert data.train(disable_default_eval_metric=True).eval(data.matrix()) == "[0]"


def test_softmax_is_scored_on_probabilities(device):
    data = sample("multiclass", 300)
    classes = data.train(objective="multi:softmax", device=device)
    probabilities = data.train(device=device)

    assert classes.eval(data.matrix()) == probabilities.eval(data.matrix())
    best = probabilities.inplace_predict(data.x).argmax(axis=1)
    np.testing.assert_array_equal(classes.inplace_predict(data.x), best)


def test_one_half_is_negative_and_log_loss_is_clipped(device):
    matrix = isoboost.DMatrix(np.zeros((2, 1)), [0, 0], base_margin=[0, 1e4])
    params = {"objective": "binary:logistic", "eval_metric": ["error", "logloss"], "eta": 0}

    scores = scores_of(isoboost.train({**params, "device": device}, matrix, 1).eval(matrix))

    assert scores["eval-error"] == 0.5
    assert scores["eval-logloss"] == pytest.approx((np.log(2) - np.log(1e-16)) / 2)


def test_scores_follow_changes_to_the_matrix(device):
    data = sample(rows=300)
    matrix = data.matrix()
    model = isoboost.Booster({"device": device})
    model.update(matrix, 0)
    changes = {"label": data.y + 1, "weight": data.weight[::-1], "base_margin": data.y / 2}
    fields = {"label": data.y, "weight": data.weight}

    for field, values in changes.items():
        before = model.eval(matrix)
        matrix.set_float_info(field, values)
        fields[field] = values

        assert before != model.eval(matrix) == model.eval(isoboost.DMatrix(data.x, **fields))
