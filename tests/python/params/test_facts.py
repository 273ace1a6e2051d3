"""The core's tables tell Python what each objective and metric is for."""

import pytest

from isoboost._base.errors import XGBoostError
from isoboost._core.facts import MetricFacts, ObjectiveFacts, metric_facts, objective_facts

HIGHER_IS_BETTER = (
    "auc aucpr ndcg map pre recall mrr ams interval-regression-accuracy precision f1 accuracy r2"
)
LOWER_IS_BETTER = (
    "rmse rmsle mae mape mphe quantile expectile logloss error mlogloss merror poisson-nloglik "
    "gamma-deviance gamma-nloglik tweedie-nloglik normal-nloglik cox-nloglik aft-nloglik brier"
)


@pytest.mark.parametrize("name", f"{HIGHER_IS_BETTER} {LOWER_IS_BETTER}".split())
def test_each_metric_has_its_direction(name):
    assert metric_facts(name).higher_is_better == (name in HIGHER_IS_BETTER.split())


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("ndcg@10-", MetricFacts("ranking", True, False)),
        ("map-", MetricFacts("ranking", True, False)),
        ("auc", MetricFacts("binary", True, False)),
        ("precision@5", MetricFacts("ranking", True, False)),
        ("precision@0.5", MetricFacts("binary", True, False)),
        ("r2", MetricFacts("regression", True, False)),
        ("ams@0.15", MetricFacts("binary", True, True)),
        ("error@0.7", MetricFacts("binary", False, True)),
        ("tweedie-nloglik@1.5", MetricFacts("regression", False, True)),
        *((name, None) for name in ("", "auc_loss", "auc-", "ndcg@0", "rmse@1", "précision")),
    ],
)
def test_a_metric_is_known_by_its_whole_name(name, facts):
    assert metric_facts(name) == facts


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("reg:linear", ("regression", "value", "identity", False, False)),
        ("reg:logistic", ("regression", "probability", "sigmoid", False, False)),
        ("count:poisson", ("regression", "value", "exp", False, False)),
        ("binary:logistic", ("binary", "probability", "sigmoid", False, False)),
        ("binary:logitraw", ("binary", "log_odds", "identity", False, False)),
        ("binary:hinge", ("binary", "class", "step", False, False)),
        ("multi:softprob", ("multiclass", "class_probabilities", "softmax", False, False)),
        ("multi:softmax", ("multiclass", "class", "argmax", False, False)),
        ("rank:map", ("ranking", "value", "identity", True, False)),
        ("survival:cox", ("survival", "value", "exp", False, False)),
        ("survival:aft", ("survival", "value", "exp", False, True)),
    ],
)
def test_an_objective_has_its_task(name, facts):
    assert objective_facts(name) == ObjectiveFacts(*facts)


def test_an_unknown_objective_is_refused_with_the_known_ones():
    with pytest.raises(XGBoostError, match=r"'multi:sofprob', which is unknown.*multi:softprob"):
        objective_facts("multi:sofprob")
