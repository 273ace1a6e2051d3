"""ndcg, map, pre, recall and mrr agree with their definitions and with other libraries."""

import math
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import ndcg_score

import isoboost
from isoboost import metrics
from rank_reference import draw, each_query, evaluate_margins, in_input_order, over_all_orders

NAMES = ["ndcg", "map", "pre", "recall", "mrr"]
WITH_CUTOFFS = [f"{name}{suffix}" for name in NAMES for suffix in ("", "-", "@1", "@3-", "@40")]
GROUPS = {
    "one row": [1],
    "short": [1, 2, 3, 1, 31, 32, 33, 120, 257, 1, 600],
    "many": np.random.default_rng(0).integers(1, 30, 300),
    "huge": [70_001],
    "mixed": [2, 40_000, 1, 1025, 30_000],
}


@pytest.mark.parametrize("seed", range(3))
def test_ties_give_the_mean_over_all_their_orders(device, seed):
    group = np.random.default_rng(seed).integers(1, 7, 25)
    label, score = draw(group.sum(), seed, distinct=seed + 1)
    graded, _ = draw(group.sum(), seed, grades=5)

    for labels, names in ((label, WITH_CUTOFFS), (graded, ["ndcg", "ndcg@2"])):
        got = metrics.evaluate(names, labels, score, group=group, per_query=True, device=device)

        for name in names:
            expected = each_query(partial(over_all_orders, name), group, labels, score)
            assert_allclose(got[name], expected, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("distinct", [None, 1, 50])
@pytest.mark.parametrize("shape", GROUPS)
def test_input_ties_follow_the_definitions_alone_and_together(device, shape, distinct):
    group = GROUPS[shape]
    label, score = draw(sum(group), distinct=distinct)
    options = {"group": group, "ties": "input", "per_query": True, "device": device}

    together = metrics.evaluate(WITH_CUTOFFS, label, score, **options)

    for name in WITH_CUTOFFS:
        expected = each_query(partial(in_input_order, name), group, label, score)
        assert_allclose(together[name], expected, atol=1e-12, err_msg=name)
        # Alone, a metric with a cut-off selects from long queries rather than sorting them.
        assert_array_equal(metrics.evaluate([name], label, score, **options)[name], together[name])


@pytest.mark.parametrize("distinct", [1, 50, 20_000])
@pytest.mark.parametrize("shape", ["short", "mixed"])
def test_row_order_changes_no_bit(device, shape, distinct):
    group = GROUPS[shape]
    label, score = draw(sum(group), distinct=distinct)
    qid = np.repeat(np.arange(len(group), dtype=np.int64) << 33, group)
    order = np.random.default_rng(1).permutation(len(label))
    expected = metrics.evaluate(WITH_CUTOFFS, label, score, group=group, nthread=1)

    for names in (WITH_CUTOFFS, [name for name in WITH_CUTOFFS if "@" in name]):
        got = metrics.evaluate(names, label[order], score[order], qid=qid[order], device=device)

        assert got == {name: expected[name] for name in names}


@pytest.mark.parametrize("positives", [1, 3, 300, 50_000])
def test_one_huge_tie_has_its_closed_form(device, positives):
    rows = 50_000
    label = np.arange(rows) < positives
    harmonic = math.fsum(1 / rank for rank in range(1, rows + 1))
    no_hit_yet = np.cumprod([1, *(1 - positives / np.arange(rows, 1, -1)).clip(0)])
    first_hit = no_hit_yet * positives / np.arange(rows, 0, -1)
    expected = {
        "pre@10": positives / rows,
        "recall@10": 10 / rows,
        "map": (harmonic + (positives - 1) / (rows - 1) * (rows - harmonic)) / rows,
        "mrr": first_hit @ (1 / np.arange(1, rows + 1)),
    }

    assert metrics.evaluate(expected, label, np.zeros(rows), device=device) == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize("k", [None, 1, 10])
@pytest.mark.parametrize("exp_gain", [False, True])
def test_ndcg_equals_scikit_learns(device, k, exp_gain):
    label, score = draw(60 * 25, grades=5, distinct=12)
    label[:25] = 0
    weight = np.random.default_rng(0).lognormal(size=60).astype(np.float32)
    gain = (2**label - 1 if exp_gain else label).astype(np.float64)
    expected = ndcg_score(gain.reshape(60, 25), score.reshape(60, 25), k=k, sample_weight=weight)

    options = {"group": [25] * 60, "weight": weight, "exp_gain": exp_gain, "device": device}
    got = metrics.ndcg(label, score, k=k, no_positives=0, **options)

    assert got == pytest.approx(expected, abs=1e-6)


def test_linear_gains_may_be_any_real_numbers(device):
    rng = np.random.default_rng(0)
    group = rng.integers(1, 9, 200)
    label, score = rng.normal(size=(2, group.sum())).astype(np.float32)
    reference = partial(in_input_order, "ndcg@5", exp_gain=False)

    for unit in np.float32([1e-30, 1, 1e30]):
        expected = each_query(reference, group, label * unit, score)
        got = metrics.ndcg(label * unit, score, k=5, group=group, exp_gain=False, device=device)

        assert expected.min() < -2
        assert got == pytest.approx(expected.mean(), abs=1e-9)


@pytest.mark.parametrize(("top", "exp_gain"), [(31, True), (1e9, False), (1e30, False)])
def test_a_large_label_costs_a_long_tie_in_another_query_no_precision(device, top, exp_gain):
    rows = 250_000
    label = np.zeros(rows + 2)
    label[[5, -1]] = 1, top
    options = {"group": [rows, 2], "exp_gain": exp_gain, "per_query": True, "device": device}

    got = metrics.ndcg(label, np.zeros(rows + 2), **options)

    discounts = 1 / np.log2(np.arange(rows) + 2)
    assert_allclose(got, [discounts.mean(), discounts[:2].mean()], rtol=1e-10)


@pytest.mark.parametrize("scattered", [False, True])
def test_each_query_may_have_its_own_unit_of_linear_gains(device, scattered):
    rng = np.random.default_rng(0)
    group, units = [30_000, 2, 9000, 40, 3], [0.01, 1e12, 1e-40, 3e38, 0]
    label = ((rng.random(sum(group)) - 0.1) * np.repeat(units, group)).astype(np.float32)
    score = rng.permutation(len(label))
    rows = rng.permutation(len(label)) if scattered else slice(None)
    qid = np.repeat(range(len(group)), group)[rows]
    options = {"qid": qid, "exp_gain": False, "per_query": True, "device": device}

    by_sorting = metrics.evaluate(["ndcg@10", "ndcg"], label[rows], score[rows], **options)
    by_selection = metrics.ndcg(label[rows], score[rows], k=10, **options)

    for name, got in by_sorting.items():
        expected = each_query(partial(in_input_order, name, exp_gain=False), group, label, score)
        assert_allclose(got, expected, atol=1e-12, rtol=0, err_msg=name)
    assert_array_equal(by_selection, by_sorting["ndcg@10"])


def test_a_perfect_ranking_scores_exactly_one(device):
    label, _ = draw(5000, grades=32)
    options = {"group": [1000] * 5, "weight": [0.1, 3, 0, 1e9, 7], "device": device}

    for labels, names in ((label, ["ndcg", "auc"]), (label > 9, ["map", "mrr", "auc", "aucpr"])):
        assert metrics.evaluate(names, labels, labels, **options) == dict.fromkeys(names, 1)


def test_metrics_equal_trec_evals(device):
    pytrec_eval = pytest.importorskip("pytrec_eval")
    group = np.random.default_rng(0).integers(1, 40, 80)
    graded, score = draw(group.sum(), grades=4)
    label = graded > 0
    qid = np.repeat(np.arange(80), group)

    def by_query(values, kind):
        return {
            str(q): {str(i): kind(values[i]) for i in np.flatnonzero(qid == q)} for q in range(80)
        }

    measures = {"ndcg", "ndcg_cut.10", "map", "map_cut.10", "P.10", "recall.10", "recip_rank"}
    judge = pytrec_eval.RelevanceEvaluator(by_query(graded, int), measures)
    theirs = judge.evaluate(by_query(score, float))

    options = {"qid": qid, "per_query": True, "exp_gain": False, "device": device}
    positives = np.bincount(qid, label).clip(1)
    ours = {
        "ndcg": metrics.ndcg(graded, score, no_positives=0, **options),
        "ndcg_cut_10": metrics.ndcg(graded, score, k=10, no_positives=0, **options),
        "map": metrics.mean_average_precision(label, score, no_positives=0, **options),
        "map_cut_10": metrics.mean_average_precision(label, score, k=10, no_positives=0, **options)
        * (positives.clip(max=10) / positives),
        "P_10": metrics.precision(label, score, k=10, **options) * group.clip(max=10) / 10,
        "recall_10": metrics.recall(label, score, k=10, no_positives=0, **options),
        "recip_rank": metrics.mrr(label, score, **options),
    }
    for measure, values in ours.items():
        expected = [theirs[str(query)][measure] for query in range(80)]
        assert_allclose(values, expected, atol=1e-6, err_msg=measure)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_booster_with_input_ties_equals_xgboost(device, weighted):
    xgboost = pytest.importorskip("xgboost")
    rng = np.random.default_rng(0)
    group = rng.integers(1, 90, 70)
    label, score = draw(group.sum(), distinct=20)
    info = {"group": group, "weight": rng.random(70) + 0.1 if weighted else None}
    # XGBoost's CPU does not weigh the 1 that a query without positives earns in ndcg.
    names = ["ndcg@10-", "map@32", "map@5-", "pre@10", *([] if weighted else ["ndcg@32", "aucpr"])]
    params = {"objective": "rank:ndcg", "eval_metric": names}
    ours = {**params, "metric_ties": "input", "device": device}

    got = evaluate_margins(isoboost, ours, label, score, **info)

    assert got == pytest.approx(evaluate_margins(xgboost, params, label, score, **info), abs=1e-6)


def test_a_booster_follows_its_margins_its_labels_and_its_settings(device):
    group = GROUPS["short"]
    label, score = draw(sum(group), grades=4, distinct=30)
    x = score[:, None]
    matrix = isoboost.DMatrix(x, label, group=group)
    names = ["auc", "ndcg@5", "rmse"]
    model = isoboost.Booster({"eval_metric": names, "max_depth": 1, "device": device})

    def check(label, **options):
        values = [float(field.split(":")[1]) for field in model.eval(matrix).split("\t")[1:]]
        expected = metrics.evaluate(names[:2], label, model.inplace_predict(x), **options)
        assert values[:2] == pytest.approx([*expected.values()], abs=1e-15)

    for round_ in range(3):
        model.update(matrix, round_)
        check(label, group=group)
    model.set_param({"ndcg_exp_gain": False, "metric_ties": "input"})
    check(label, group=group, exp_gain=False, ties="input")
    matrix.set_label(label[::-1])
    check(label[::-1], group=group, exp_gain=False, ties="input")
    matrix.set_group(group[::-1])
    check(label[::-1], group=group[::-1], exp_gain=False, ties="input")


@pytest.mark.parametrize("name", ["mrr", "recall@3"])
def test_early_stopping_seeks_the_highest_value(name):
    label, score = draw(3000)
    matrix = isoboost.DMatrix(score[:, None], label, group=[10] * 300)
    log, params = {}, {"eval_metric": name, "max_depth": 2}
    options = {"evals_result": log, "early_stopping_rounds": 3, "verbose_eval": False}

    model = isoboost.train(params, matrix, 8, evals=[(matrix, "m")], **options)

    assert model.best_score == max(log["m"][name]) > log["m"][name][0]
