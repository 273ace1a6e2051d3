"""A threshold of relevance for graded labels, and leaving out queries without a relevant row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import isoboost
from isoboost import metrics
from isoboost.core import XGBoostError
from rank_reference import draw, each_query, evaluate_margins, in_input_order

OF_HITS = ["map", "map@3-", "pre@2", "recall@3", "mrr", "mrr@2"]
GROUP = np.array([1, 2, 3, 5, 4] * 30 + [40, 1100])
WEIGHT = 1 + np.arange(len(GROUP)) % 4
LABEL, SCORE = draw(GROUP.sum(), grades=5)


@pytest.mark.parametrize("names", [[*OF_HITS, "auc", "aucpr"], ["pre@2", "map@3"]])
@pytest.mark.parametrize("threshold", [1, 2.5, 4])
def test_a_threshold_makes_grades_binary(device, names, threshold):
    options = {"group": GROUP, "weight": WEIGHT, "device": device}

    got = metrics.evaluate(names, LABEL, SCORE // 9, relevance_threshold=threshold, **options)

    assert got == metrics.evaluate(names, threshold <= LABEL, SCORE // 9, **options)


def test_ndcg_keeps_its_grades(device):
    options = {"group": GROUP, "device": device}

    got = metrics.ndcg(LABEL, SCORE, relevance_threshold=3, **options)

    assert got == metrics.ndcg(LABEL, SCORE, **options)


def test_an_area_without_queries_takes_a_threshold(device):
    weight = 1 + np.arange(len(LABEL)) % 3
    params = {"eval_metric": "auc", "relevance_threshold": 2, "device": f"{device}:0,0,0"}

    got = evaluate_margins(isoboost, params, LABEL, SCORE, weight=weight)["auc"]

    assert got == pytest.approx(roc_auc_score(LABEL >= 2, SCORE, sample_weight=weight), 1e-12)


@pytest.mark.parametrize("threshold", [None, 3])
@pytest.mark.parametrize("name", [*OF_HITS, "ndcg", "ndcg@2-"])
def test_queries_without_a_relevant_row_are_skipped(device, name, threshold):
    graded, relevant = name.startswith("ndcg"), 1.0 * ((threshold or 1) <= LABEL)
    label = LABEL if graded or threshold else relevant
    each = each_query(
        lambda *query: in_input_order(name, *query), GROUP, LABEL if graded else relevant, SCORE
    )
    kept = each_query(np.any, GROUP, relevant)
    settings = {"relevance_threshold": threshold, "skip_without_positives": True}
    queries = {"group": GROUP, "weight": WEIGHT}

    def evaluate(**more):
        return metrics.evaluate([name], label, SCORE, **settings, **queries, **more, device=device)

    assert 0 < kept.sum() < len(kept)
    assert_allclose(evaluate(per_query=True)[name], np.where(kept, each, np.nan), atol=1e-9)
    assert evaluate()[name] == pytest.approx(np.average(each[kept], weights=WEIGHT[kept]))
    params = {**settings, "eval_metric": name, "device": f"{device}:0,0,0"}
    assert evaluate_margins(isoboost, params, label, SCORE, **queries) == evaluate()


def test_skipping_every_query_gives_nan(device):
    with pytest.warns(UserWarning, match="'mrr' is NaN.*every query"):
        value = metrics.mrr([0, 0], [1, 2], group=[2], skip_without_positives=True, device=device)

    assert np.isnan(value)


def test_a_changed_threshold_takes_effect_on_the_same_matrix(device):
    matrix = isoboost.DMatrix(SCORE[:, None], LABEL, group=GROUP)
    params = {"objective": "rank:ndcg", "eval_metric": "map", "device": device}
    model = isoboost.train(params, matrix, 1)

    for threshold in (1, 3):
        model.set_param("relevance_threshold", threshold)
        expected = metrics.mean_average_precision(
            threshold <= LABEL, model.predict(matrix), group=GROUP
        )
        assert float(model.eval(matrix).rpartition(":")[2]) == pytest.approx(expected)


def test_a_ranker_scores_with_its_current_settings():
    x = SCORE[:, None]
    model = isoboost.XGBRanker(n_estimators=2, eval_metric="mrr").fit(x, LABEL, group=GROUP)
    settings = {"relevance_threshold": 3, "skip_without_positives": True}

    with pytest.raises(XGBoostError, match="set relevance_threshold"):
        model.score(x, LABEL, group=GROUP)
    got = model.set_params(**settings).score(x, LABEL, group=GROUP)

    assert got == metrics.mrr(LABEL, model.predict(x), group=GROUP, **settings)


def test_classes_take_no_threshold():
    with pytest.raises(XGBoostError, match="relevance_threshold and several classes"):
        metrics.auc([0, 1, 2], np.eye(3), relevance_threshold=1)
