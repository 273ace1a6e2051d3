"""XGBRanker."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from isoboost.core import XGBoostError
from samples import assert_same_model, judged

pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")

from isoboost import XGBRanker  # noqa: E402

SMALL = {"n_estimators": 3, "max_depth": 3, "n_jobs": 1}
DATA = judged("rank:ndcg", rows=300, queries=20)
ORDER = np.random.default_rng(0).permutation(300)
X, Y, QID, WEIGHT = DATA["data"][ORDER], DATA["label"][ORDER], DATA["qid"][ORDER], DATA["weight"]


def test_unsorted_queries_give_the_model_that_train_does(device):
    model = XGBRanker(device=device, **SMALL).fit(X, Y, qid=QID, sample_weight=WEIGHT)

    matrix = isoboost.DMatrix(X, Y, qid=QID, weight=WEIGHT)
    expected = isoboost.train({"objective": "rank:ndcg", "max_depth": 3}, matrix, 3)
    assert_same_model(model.get_booster(), expected)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize("ids", [QID << 33, [f"query {i:02}" for i in QID]], ids=["wide", "text"])
def test_a_column_named_qid_gives_the_queries(library, ids):
    module = pytest.importorskip(library)
    columns = {"qid": ids, **dict(zip("abcde", X.T, strict=True))}
    frame = module.table(columns) if library == "pyarrow" else module.DataFrame(columns)
    options = {"eval_metric": "ndcg@3", "validation_fraction": 0.2, **SMALL}

    model = XGBRanker(**options).fit(frame, Y, verbose=False)

    scores = XGBRanker(**options).fit(X, Y, qid=QID, verbose=False).predict(X)
    assert_array_equal(model.predict(frame), scores)
    assert model.score(frame, Y) == isoboost.metrics.ndcg(Y, scores, qid=QID, k=3)


def test_the_score_follows_the_best_round_and_the_rule_for_ties():
    stopper = isoboost.callback.EarlyStopping(rounds=1, save_best=False)
    model = XGBRanker(callbacks=[stopper], eval_metric="ndcg", metric_ties="input", **SMALL)
    model.fit(X, Y, qid=QID, eval_set=[(X, 3 - Y)], eval_qid=[QID], verbose=False)

    assert model.best_iteration < model.get_booster().num_boosted_rounds() - 1
    expected = isoboost.metrics.ndcg(Y, model.predict(X), qid=QID, ties="input")
    assert model.score(X, Y, qid=QID) == expected


def test_a_function_scores_each_query():
    def top(y_true, y_pred):
        return float(y_true[np.argmax(y_pred)])

    model = XGBRanker(eval_metric=top, **SMALL)
    evaluation = {"eval_set": [(X, Y)], "eval_qid": [QID], "sample_weight_eval_set": [WEIGHT]}
    scores = model.fit(X, Y, qid=QID, verbose=False, **evaluation).predict(X)

    tops = [top(Y[query == QID], scores[query == QID]) for query in range(20)]
    assert_allclose(
        model.evals_result()["validation_0"]["top"][-1], np.average(tops, weights=WEIGHT)
    )
    assert_allclose(model.score(X, Y, qid=QID), np.mean(tops))


@pytest.mark.parametrize("empty", [0, 1])
def test_whole_queries_are_held_out_with_their_weights(empty):
    sizes, seen = np.arange(1, 21), []
    qid = np.repeat(np.arange(20), sizes)

    def own_number(y_true, y_pred):
        seen.append((int(y_true[0]), len(y_true)))
        return float(y_true[0])

    model = XGBRanker(n_estimators=1, validation_fraction=0.25, eval_metric=own_number)
    group, weight = np.r_[[0] * empty, sizes].astype(int), np.r_[[9] * empty, WEIGHT]
    model.fit(X[:210], qid, group=group, sample_weight=weight, verbose=False)

    held = [query for query, _ in seen]
    assert len(held) == 5
    assert seen == [(query, sizes[query]) for query in held]
    expected = np.average(held, weights=WEIGHT[held])
    assert_allclose(model.evals_result()["validation_0"]["own_number"], [expected])


def test_queries_must_be_given_once():
    with pytest.raises(XGBoostError, match="X has no queries"):
        XGBRanker().fit(X, Y)
    with pytest.raises(XGBoostError, match=r"eval_set\[0\] has no queries"):
        XGBRanker().fit(X, Y, qid=QID, eval_set=[(X, Y)])
    with pytest.raises(XGBoostError, match="column 'qid'"):
        XGBRanker().fit(pd.DataFrame({"qid": QID, "a": Y}), Y, qid=QID)
    with pytest.raises(XGBoostError, match="score needs the queries"):
        XGBRanker(**SMALL).fit(X, Y, qid=QID).score(X, Y)


def test_a_metric_of_queries_without_weight_is_nan():
    def one(y_true, y_pred):
        return 1.0

    model = XGBRanker(eval_metric=one, disable_default_eval_metric=True, **SMALL)
    held = {"eval_set": [(X, Y)], "eval_qid": [QID], "sample_weight_eval_set": [WEIGHT * 0]}

    model.fit(X, Y, qid=QID, verbose=False, **held)

    assert_array_equal(model.evals_result()["validation_0"]["one"], [np.nan] * 3)
