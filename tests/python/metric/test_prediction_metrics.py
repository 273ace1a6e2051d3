"""Precision, recall, f1, accuracy, brier and r2, against scikit-learn."""

import math

import numpy as np
import pytest
from sklearn import metrics as reference

import isoboost
from isoboost import metrics
from isoboost.core import XGBoostError
from rank_reference import evaluate_margins
from samples import assert_still_usable

DECISIONS = ["precision", "recall", "f1", "accuracy"]
OF_CLASSIFIERS = [*DECISIONS, "brier"]


def rows_for(task, rows=700, weighted=True):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(rows, 4))
    noisy = x[:, :3] + rng.normal(size=(rows, 3))
    label = {
        "binary": noisy[:, 0] > 0.6,
        "classes": np.digitize(noisy[:, 0], [-1, 0, 1.5]),
        "labels": noisy > [0, 0.5, 1],
        "target": np.exp(noisy[:, 0] / 2),
        "targets": noisy * [1, 10, 100] + 1000,
    }[task].astype(np.float32)
    return x, label, rng.integers(0, 5, rows) / 4 if weighted else None


def of_decisions(label, predicted, weight=None):
    average = "binary" if label.ndim == 1 and label.max() == 1 else "macro"
    found = reference.precision_recall_fscore_support(
        label, predicted, average=average, sample_weight=weight, zero_division=0
    )
    right = reference.accuracy_score(label, predicted, sample_weight=weight)
    return dict(zip(DECISIONS, [*found[:3], right], strict=True))


def of_probabilities(label, probability, weight=None):
    if probability.ndim == label.ndim:
        predicted, errors = probability > 0.5, (probability - label) ** 2
        errors = errors.reshape(len(label), -1).mean(axis=1)
    else:
        predicted = probability.argmax(axis=1)
        errors = ((probability - np.eye(probability.shape[1])[label.astype(int)]) ** 2).sum(axis=1)
    return {**of_decisions(label, predicted, weight), "brier": np.average(errors, weights=weight)}


def logged(params, matrix):
    log = {}
    evals = [(matrix, "m")]
    model = isoboost.train(params, matrix, 3, evals=evals, evals_result=log, verbose_eval=False)
    return model, {name: values[-1] for name, values in log["m"].items()}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("task", "params"),
    [
        ("binary", {"objective": "binary:logistic"}),
        ("binary", {"objective": "binary:logitraw"}),
        ("binary", {"objective": "binary:hinge"}),
        ("binary", {"objective": "multi:softprob", "num_class": 2}),
        ("labels", {"objective": "binary:logistic"}),
        ("classes", {"objective": "multi:softprob", "num_class": 4}),
        ("classes", {"objective": "multi:softmax", "num_class": 5}),  # one class has no rows
    ],
    ids=str,
)
def test_a_classifier_is_scored_as_scikit_learn_does(device, task, params, weighted):
    x, label, weight = rows_for(task, weighted=weighted)
    params = {**params, "max_depth": 3, "eta": 0.7, "eval_metric": OF_CLASSIFIERS}
    matrix = isoboost.DMatrix(x, label, weight=weight)

    model, got = logged({**params, "device": device}, matrix)

    margin = model.predict(matrix, output_margin=True).astype(np.float64)
    if "num_class" in params:
        probability = np.exp(margin) / np.exp(margin).sum(axis=1, keepdims=True)
        probability = probability[:, 1] if task == "binary" else probability
    elif params["objective"] == "binary:hinge":
        probability = 1.0 * (margin > 0)
    else:
        probability = 1 / (1 + np.exp(-margin))
    assert got == pytest.approx(of_probabilities(label, probability, weight), rel=1e-6)
    assert got == logged({**params, "device": "cpu:0,0,0", "nthread": 3}, matrix)[1]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("task", "objective"),
    [("target", "reg:squarederror"), ("target", "reg:gamma"), ("targets", "reg:squarederror")],
)
def test_a_regressor_is_scored_as_scikit_learn_does(device, task, objective, weighted):
    x, label, weight = rows_for(task, weighted=weighted)
    params = {"objective": objective, "max_depth": 3, "eval_metric": "r2"}
    matrix = isoboost.DMatrix(x, label, weight=weight)

    model, got = logged({**params, "device": device}, matrix)

    arrays = np.float64(label), np.float64(model.predict(matrix))
    assert got["r2"] == pytest.approx(reference.r2_score(*arrays, sample_weight=weight), rel=1e-9)
    assert got == logged({**params, "device": "cpu:0,0,0", "nthread": 3}, matrix)[1]


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary:logistic", "eval_metric": [*OF_CLASSIFIERS, "r2"]},
        {"objective": "multi:softprob", "num_class": 3, "eval_metric": OF_CLASSIFIERS},
        {"objective": "reg:squarederror", "eval_metric": DECISIONS},
    ],
    ids=str,
)
def test_a_shard_without_rows_changes_nothing(device, params):
    matrix = isoboost.DMatrix([[0], [1]], [0, 1], weight=[2, 3])

    assert logged({**params, "device": f"{device}:0,0,0"}, matrix)[1] == logged(params, matrix)[1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("task", ["binary", "labels", "classes"])
def test_probabilities_from_any_model(device, task, dtype):
    x, label, weight = rows_for(task)
    if task == "classes":
        probability = np.exp(x + np.eye(4)[label.astype(int)])
        probability /= probability.sum(axis=1, keepdims=True)
    else:
        probability = 1 / (1 + np.exp(-x[:, :3] if task == "labels" else -x[:, 0]))
    probability = probability.astype(dtype)

    got = {
        name: getattr(metrics, name)(label, probability, weight=weight, device=device)
        for name in OF_CLASSIFIERS
    }

    assert got == pytest.approx(of_probabilities(label, probability, weight), rel=1e-6)
    assert got == metrics.evaluate(OF_CLASSIFIERS, label, probability, weight=weight, device="cpu")


@pytest.mark.parametrize("task", ["binary", "labels", "classes"])
def test_predicted_classes_serve_as_scores(device, task):
    x, label, weight = rows_for(task)
    wrong = np.roll(label, 1, axis=0) if task != "classes" else np.roll(label, 1) + 1
    predicted = np.where((x[:, 3] > 0).reshape(-1, *[1] * (label.ndim - 1)), label, wrong)

    got = metrics.evaluate(DECISIONS, label, predicted.astype(int), weight=weight, device=device)

    assert got == pytest.approx(of_decisions(label, predicted, weight), rel=1e-12)


def test_a_threshold_follows_the_name(device):
    x, label, weight = rows_for("binary")
    probability = 1 / (1 + np.exp(-x[:, 0]))
    expected = of_decisions(label, probability > 0.3, weight)
    names = [f"{name}@0.3" for name in DECISIONS]
    params = {"objective": "binary:logistic", "eval_metric": names, "device": device}

    got = evaluate_margins(isoboost, params, label, x[:, 0], weight=weight)

    assert list(got.values()) == pytest.approx(list(expected.values()), rel=1e-12)
    for name in DECISIONS:
        function = getattr(metrics, name)
        value = function(label, probability, threshold=0.3, weight=weight, device=device)
        assert value == got[f"{name}@0.3"]


def test_the_error_of_log_odds_is_that_of_their_classes(device):
    params = {"objective": "binary:logitraw", "eval_metric": "error", "device": device}

    assert evaluate_margins(isoboost, params, [0, 1, 1], [-0.2, 0.2, 3]) == {"error": 0}


def test_precision_and_recall_are_of_ranks_with_k_or_a_rankers_queries(device):
    label, score, group = [1, 0, 1, 0, 0, 1], [2, -1, -2, 3, -3, -4], [3, 3]
    params = {"eval_metric": ["precision", "recall", "precision@1", "recall@1"], "device": device}

    def values(objective):
        settings = {**params, "objective": objective}
        return list(evaluate_margins(isoboost, settings, label, score, group=group).values())

    assert values("rank:map") == pytest.approx([0.5, 1, 0.5, 0.25])
    assert values("binary:logistic") == pytest.approx([0.5, 1 / 3, 0.5, 0.25])
    assert metrics.recall(label, score, group=group, device=device) == 1
    assert metrics.recall(label, score, k=2, device=device) == pytest.approx(1 / 3)
    assert metrics.recall([1, 1], [0.2, 0.7], no_positives=0, device=device) == 0.5


def test_each_row_has_its_querys_weight(device):
    options = {"qid": ["b", "a", "b"], "weight": [3, 1], "device": device}

    assert metrics.accuracy([1, 1, 0], [0.9, 0.8, 0.7], **options) == 0.8


def test_an_empty_divisor_gives_scikit_learns_value(device):
    got = metrics.evaluate(DECISIONS, [0, 0], [0.1, 0.2], device=device)

    assert got == {"precision": 0, "recall": 0, "f1": 0, "accuracy": 1}
    assert metrics.r2([0.1] * 3, [0.1] * 3, weight=[0.3, 0.7, 9], device=device) == 1
    assert metrics.r2([0.1] * 3, [0.1, 0.1, 0.2], weight=[0.3, 0.7, 9], device=device) == 0


@pytest.mark.parametrize("name", [*OF_CLASSIFIERS, "r2"])
@pytest.mark.parametrize("arrays", [([], [], None), ([0, 1], [0, 1], [0, 0])])
def test_without_any_weight_the_value_is_nan(device, name, arrays):
    with pytest.warns(UserWarning, match=f"'{name}' is NaN"):
        assert math.isnan(getattr(metrics, name)(*arrays[:2], weight=arrays[2], device=device))

    assert_still_usable(device)


@pytest.mark.parametrize(
    ("name", "label", "score", "options", "cause"),
    [
        ("recall", [0, 1], [-2, 3], {}, "probabilities from 0 to 1. To score a ranking, give k"),
        ("brier", [0, 1], [0.5, np.nan], {}, "score of row 1 is nan"),
        ("f1", [-1, 1], [0.5, 0.5], {}, "labels from 0 to 1"),
        ("f1", [0, 2], [0.5, 0.5], {}, "the predicted class, or a column for each"),
        ("f1", [0, 1e6], [0, 1], {}, "classes from 0 to 9999"),
        ("f1", [0, 3], np.eye(3)[:2], {}, "3 classes"),
        ("f1", [0, 2], np.eye(3)[:2], {"threshold": 0.4}, "the likeliest one"),
        ("f1", [0, 1], [0, 1], {"threshold": 1}, "threshold is 1"),
        ("f1", [0, 1], [0, 1], {"per_query": True}, "no value for each query"),
        ("precision", [0, 1], [0, 1], {"threshold": 0.4, "k": 1}, "k and threshold"),
        ("brier", [0, 2], [0, 1], {}, "a column of scores for each class"),
        ("r2", [0, 1], np.eye(2), {}, "a column of labels for each"),
        ("r2", [0, 1], [0, np.nan], {}, "score of row 1 is nan"),
    ],
)
def test_bad_input_is_refused_with_its_cause(device, name, label, score, options, cause):
    with pytest.raises(XGBoostError, match=cause):
        getattr(metrics, name)(label, score, **options, device=device)

    assert_still_usable(device)


@pytest.mark.parametrize(("name", "best"), [("f1", max), ("recall", max), ("brier", min)])
def test_early_stopping_keeps_the_best_round(name, best):
    x, label, _ = rows_for("binary")
    model = isoboost.XGBClassifier(eval_metric=name, early_stopping_rounds=4, max_depth=2)

    model.fit(x[:400], label[:400], eval_set=[(x[400:], label[400:])], verbose=False)

    expected = of_probabilities(label[400:], model.predict_proba(x[400:])[:, 1])[name]
    assert best(model.evals_result()["validation_0"][name]) == pytest.approx(expected, rel=1e-6)
    assert model.best_iteration > 0
