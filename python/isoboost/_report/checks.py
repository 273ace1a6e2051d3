"""Reasons to doubt a report's score."""

import math
import re
from statistics import NormalDist

import numpy as np

from .. import training
from .._describe.feature_values import Feature
from .._scoring.bootstrap import higher_is_better
from .._scoring.scored import Scored
from .._scoring.words import metric_title, metric_value, number, percent
from .queries import query_sizes
from .sample import Sample
from .subject import Subject
from .verdict import effective_count

_FEW_ROWS, _FEW_QUERIES, _FEW_OF_CLASS = 100, 30, 20
_SUSPECTS, _LEAK_ROWS = 3, 4000
# A column is suspect if it alone goes this share of the way from the baseline to a perfect score.
_LEAK_SKILLS = {"brier": 0.9, "mae": 0.85, "quantile": 0.85, "ndcg@10": 0.9}
_FALSE_ALARMS = 1e-4


def doubts(subject: Subject, sample: Sample, important: list[int]) -> list[str]:
    """Those that make the score itself misleading."""
    found = []
    if subject.role == "training":
        found.append(
            "These are the rows that the model was trained on, so it will do worse on new ones. "
            "Hold some rows out to see by how much."
        )
    elif subject.role is None and _overlaps_training(subject):
        found.append(
            "The model seems to have been trained on many of these rows, since they fill its "
            "first tree's leaves more like the training rows than new rows would. If so, it will "
            "do worse on new ones. Make the report from rows that were held out."
        )
    leaks = (_leak(subject, sample, sample.feature(index)) for index in important[:_SUSPECTS])
    return found + [leak for leak in leaks if leak]


def cautions(subject: Subject) -> list[str]:
    truth, kind, found = subject.scored.truth, subject.kind, []
    unit, few = ("rows", _FEW_ROWS) if truth.qid is None else ("queries", _FEW_QUERIES)
    if truth.units < few:
        found.append(
            f"There are too few {unit} ({truth.units}) for a sure score, and even the intervals "
            "may be too narrow."
        )
    elif kind in ("binary", "multiclass"):
        counts = np.bincount(truth.label[:, 0].astype(np.intp), minlength=len(subject.class_names))
        if rare := int((counts < _FEW_OF_CLASS).sum()):
            others = f", and {rare - 1:,} more have under {_FEW_OF_CLASS}" if rare > 1 else ""
            found.append(
                f"The class “{subject.class_names[counts.argmin()]}” has only {counts.min()} of "
                f"these rows{others}, which is too few to tell how well the model finds it."
            )
    if kind == "ranking" and (empty := int((query_sizes(subject)[1] == 0).sum())):
        skipped = np.isnan(subject.scored.per_query([subject.metric])).any()
        found.append(
            f"No row is relevant in {empty:,} of the {truth.units:,} queries. "
            + (
                "They are left out of the scores."
                if skipped
                else "NDCG gives such a query 1 in any order, which raises the scores of both the "
                "model and the baseline. The section on queries gives the scores without them."
            )
        )
    return found + _bias(subject)


def _bias(subject: Subject) -> list[str]:
    """Only where the loss aims at the mean."""
    means = (
        "binary:logistic",
        "binary:logitraw",
        "reg:logistic",
        "reg:squarederror",
        "count:poisson",
        "reg:gamma",
        "reg:tweedie",
    )
    truth = subject.scored.truth
    if subject.scored.params["objective"] not in means or truth.label.shape[1] > 1:
        return []
    weights, label, predicted = truth.row_weights, truth.label[:, 0], subject.predictions[:, 0]
    actual, expected = (float(np.average(v, weights=weights)) for v in (label, predicted))
    gap, errors = expected - actual, predicted - label
    noise = math.sqrt(np.average((errors - gap) ** 2, weights=weights))
    count = min(effective_count(weights), truth.units)
    if count < _FEW_QUERIES or abs(gap) <= noise * max(0.1, 4 / math.sqrt(count)):
        return []
    if subject.kind == "binary":
        return [
            f"The model expects {percent(expected)} of the rows to be “{subject.class_names[1]}”, "
            f"but {percent(actual)} are. Either the classes were reweighted in training, or these "
            "rows differ from the training rows."
        ]
    return [
        f"The predictions average {number(expected, step=abs(gap))}, but the actual values "
        f"{number(actual, step=abs(gap))}. These rows may differ from the training rows."
    ]


def _leak(subject: Subject, sample: Sample, feature: Feature) -> str | None:
    """Trains on this feature alone in each half of the rows, and scores the other half."""
    of_classes = subject.kind in ("binary", "multiclass", "multilabel")
    metric = {"regression": "mae", "quantiles": "quantile", "ranking": "ndcg@10"}.get(subject.kind)
    metric = "brier" if of_classes else metric
    rows = np.arange(sample.first_rows(_LEAK_ROWS))
    part = sample.scored.take(rows)
    if metric is None or part.truth.rows < _FEW_OF_CLASS or part.truth.units < 2:
        return None
    odd, values = part.truth.unit_of_row % 2 == 1, feature.values[rows, None]
    if feature.is_category:  # a matrix takes a limited number of codes
        codes = np.unique(values, return_inverse=True)[1].reshape(values.shape)
        values = np.where(np.isnan(values), np.nan, codes)
    params = {**part.params, "eta": 0.5, "min_child_weight": 0, "lambda": 0.1, "max_depth": 8}
    margins, types = np.empty_like(part.margins), ["c" if feature.is_category else "q"]
    for held in (odd, ~odd):
        learnt, scored = (
            (truth := part.truth.take(half)).matrix(
                truth.offsets, values[half], feature_types=types
            )
            for half in (~held, held)
        )
        rounds = 30 if part.margins.shape[1] <= 3 else 8
        margins[held] = Scored.of(training.train(params, learnt, rounds), scored).margins
    names = [metric, subject.metric]
    alone = Scored(part.params, part.truth, margins).scores(names)
    baseline = subject.baseline.take(sample.rows[rows]).scores(names)
    perfect = float(higher_is_better(metric))
    if not abs(alone[metric] - perfect) < (1 - _LEAK_SKILLS[metric]) * abs(
        baseline[metric] - perfect
    ):
        return None
    ours, theirs = (
        metric_value(subject.metric, found[subject.metric]) for found in (alone, baseline)
    )
    return (
        f"The column “{feature.name}” alone gives away the target ({metric_title(subject.metric)} "
        f"{ours}, against {theirs} for the baseline). If it is only known once the outcome is, the "
        "model will fail in real use: leave the column out and train again."
    )


def _overlaps_training(subject: Subject) -> bool:
    """New rows fill the first tree's leaves in the training rows' shares, give or take sampling
    noise. Far less noise than that, by a chi-squared test, shows that the rows are not new."""
    if not subject.booster.num_boosted_rounds():
        return False
    first = subject.booster[:1]
    leaves = re.findall(r"^\t*(\d+):leaf=.*,cover=(\S+)$", first.get_dump(with_stats=True)[0], re.M)
    covers = np.array([float(cover) for _, cover in leaves])
    if len(leaves) < 2 or not covers.sum() > 0:
        return False
    reached = first.predict(subject.matrix, pred_leaf=True).reshape(subject.matrix.num_row(), -1)
    nodes = [int(node) for node, _ in leaves]
    counts = np.bincount(reached[:, 0].astype(np.intp), minlength=max(nodes) + 1)[nodes]
    expected = covers / covers.sum() * counts.sum()
    usable = expected >= 3
    if (freedom := int(usable.sum()) - 1) < 1:
        return False
    mean_square = ((counts - expected)[usable] ** 2 / expected[usable]).sum() / freedom
    variance = 2 / (9 * freedom)  # of its cube root, which is nearly normal (Wilson and Hilferty)
    return NormalDist(1 - variance, variance**0.5).cdf(mean_square ** (1 / 3)) < _FALSE_ALARMS
