"""Cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from isoboost.callback import EarlyStopping, LearningRateScheduler, TrainingCheckPoint
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import judged, sample

DATA = sample(rows=150)
PARAMS = {"max_depth": 2, "nthread": 1}


def held_rows(library=isoboost, label=None, options=None, **fields):
    """The test rows of each fold. Each row's base margin is its number."""
    folds = []

    def spy(dtrain, dtest, params):
        kept, held = (matrix.get_base_margin().astype(int).tolist() for matrix in (dtrain, dtest))
        assert sorted(kept + held) == list(range(150))
        folds.append(sorted(held))
        return dtrain, dtest, params

    label = DATA.y if label is None else label
    matrix = library.DMatrix(DATA.x, label, base_margin=np.arange(150), **fields)
    library.cv(PARAMS, matrix, 1, fpreproc=spy, as_pandas=False, **(options or {}))
    return folds


def test_the_table_summarises_a_model_for_each_fold(device):
    rows = np.arange(150)
    folds = [(rows[rows % 3 != k], rows[rows % 3 == k]) for k in range(3)]
    params = {**PARAMS, "device": device}

    table = isoboost.cv(params, DATA.matrix(), 4, folds=folds, metrics="mae", as_pandas=False)

    logs = [{} for _ in folds]
    for log, fold in zip(logs, folds, strict=True):
        kept, held = (DATA.rows(side).matrix() for side in fold)
        options = {"evals": [(kept, "train"), (held, "test")], "verbose_eval": False}
        isoboost.train({**PARAMS, "eval_metric": "mae"}, kept, 4, evals_result=log, **options)
    assert list(table) == ["train-mae-mean", "train-mae-std", "test-mae-mean", "test-mae-std"]
    for name in ("train", "test"):
        scores = [log[name]["mae"] for log in logs]
        assert_allclose(table[f"{name}-mae-mean"], np.mean(scores, 0), rtol=1e-12)
        assert_allclose(table[f"{name}-mae-std"], np.std(scores, 0), rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        ({"nfold": 4, "seed": 7}, {}),
        ({"shuffle": False}, {}),
        ({"stratified": True, "seed": 3}, {"label": sample("multiclass", rows=150).y}),
        ({"nfold": 2, "seed": 5}, {"group": [10, 20, 30, 40, 50]}),
    ],
)
def test_folds_are_xgboosts(options, fields):
    xgboost = import_xgboost()

    assert held_rows(options=options, **fields) == held_rows(xgboost, options=options, **fields)


@pytest.mark.parametrize("splitter", [False, True])
def test_unsorted_queries_stay_whole(splitter):
    qid = np.arange(150, dtype=np.int64) * 7 % 11 << 40
    options = {}
    if splitter:
        options["folds"] = pytest.importorskip("sklearn.model_selection").GroupKFold(3)

    folds = held_rows(options=options, qid=qid)

    assert sum(len(set(qid[rows])) for rows in folds) == 11
    assert sum(map(len, folds)) == 150


def test_no_seed_gives_other_folds_each_time():
    matrix = sample(rows=150).matrix()
    first, second = (isoboost.cv({}, matrix, 1, seed=None, as_pandas=False) for _ in range(2))
    assert first != second


def test_queries_keep_their_weights():
    data = judged("rank:ndcg", rows=150, queries=6)
    params, first = {**PARAMS, "objective": "rank:ndcg"}, data["qid"] < 3
    folds = [(np.flatnonzero(first), np.flatnonzero(~first))]

    table = isoboost.cv(params, isoboost.DMatrix(**data), 2, folds=folds, as_pandas=False)

    x, y, qid, weight = data.values()
    kept = isoboost.DMatrix(x[first], y[first], qid=qid[first], weight=weight[:3])
    scores = isoboost.train(params, kept, 2).inplace_predict(x[~first])
    expected = isoboost.metrics.ndcg(y[~first], scores, qid=qid[~first], weight=weight[3:], k=32)
    assert table["test-ndcg@32-mean"][-1] == expected


def test_early_stopping_ends_the_table_at_the_best_round(capsys):
    pytest.importorskip("pandas")
    params = {"eta": 1, "nthread": 1}
    whole = isoboost.cv(params, DATA.matrix(), 12)
    best = int(whole["test-rmse-mean"].argmin())
    assert best < 8
    stopper = EarlyStopping(rounds=4, save_best=True)

    for options in (
        {"early_stopping_rounds": 4},
        {"callbacks": [stopper]},
        {"callbacks": [stopper]},
    ):
        assert isoboost.cv(params, DATA.matrix(), 12, **options).equals(whole[: best + 1])
    assert capsys.readouterr().out == ""


def test_custom_functions_and_callbacks_reach_every_fold():
    def squared(margins, matrix):
        return margins - matrix.get_label(), np.ones(len(margins))

    def own(margins, matrix):
        return "a-b", float(np.sqrt(np.mean((margins - matrix.get_label()) ** 2)))

    matrix = isoboost.DMatrix(DATA.x, DATA.y)
    params = [("base_score", 0), ("eval_metric", "mae"), ("eval_metric", "rmse")]
    options = {"as_pandas": False, "callbacks": [LearningRateScheduler([0.5, 0.5, 0])]}

    table = isoboost.cv(params, matrix, 3, obj=squared, custom_metric=own, **options)

    expected = isoboost.cv(params, matrix, 3, **options)
    assert_allclose(table["test-a-b-mean"], expected["test-rmse-mean"], rtol=1e-5)
    assert_array_equal(np.diff(table["train-mae-mean"]) < 0, [True, False])


@pytest.mark.parametrize("show", [True, False])
def test_lines_show_means_and_deviations(capsys, show):
    table = isoboost.cv(
        PARAMS, DATA.matrix(), 1, verbose_eval=True, show_stdv=show, as_pandas=False
    )

    fields = [
        f"\t{name}:{table[f'{name}-mean'][0]:.5f}" + f"+{table[f'{name}-std'][0]:.5f}" * show
        for name in ("train-rmse", "test-rmse")
    ]
    assert capsys.readouterr().out == f"[0]{''.join(fields)}\n"


@pytest.mark.parametrize(
    ("options", "fields", "words"),
    [
        ({"nfold": 1}, {}, "nfold is 1"),
        ({"nfold": 3}, {"group": [50, 100]}, "only 2 queries"),
        ({"stratified": True}, {}, "whole label"),
        ({"stratified": True}, {"group": [50] * 3}, "must stay whole"),
        ({"folds": [(range(70), range(70, 150))]}, {"group": [50] * 3}, "part of query 1"),
        ({"folds": [([0], [150])]}, {}, r"folds\[0\]\[1\] holds 150"),
        ({"folds": [([0.5], [1])]}, {}, r"folds\[0\]\[0\]"),
        ({"metrics": 3}, {}, "metrics is of type int"),
        ({"folds": []}, {}, "folds is empty"),
        ({"folds": 3}, {}, "nfold takes a number"),
        ({"fpreproc": lambda *_: None}, {}, "result of fpreproc"),
        ({"callbacks": [TrainingCheckPoint(".")]}, {}, "one for each fold"),
    ],
)
def test_bad_use_is_refused(options, fields, words):
    with pytest.raises(XGBoostError, match=words):
        isoboost.cv(PARAMS, isoboost.DMatrix(DATA.x, DATA.y, **fields), 1, **options)


def test_a_set_of_metrics_counts_in_sorted_order():
    def run(metrics):
        return isoboost.cv(PARAMS, DATA.matrix(), 2, metrics=metrics, as_pandas=False)

    assert list(run({"rmse", "mphe", "mae"}).items()) == list(run(["mae", "mphe", "rmse"]).items())


def test_pairs_of_parameters_mean_what_they_do_to_train():
    pairs = [("eta", 1), ("eval_metric", "mae"), ("learning_rate", 0.25), ("eta", 0.25)]
    pairs += [("eval_metric", ["mphe"]), ("eta", None)]
    matrix, rows, log = DATA.matrix(), range(150), {}
    isoboost.train(pairs, matrix, 2, evals=[(matrix, "all")], evals_result=log, verbose_eval=False)

    table = isoboost.cv(pairs, matrix, 2, folds=[(rows, rows)], as_pandas=False)

    assert {name: table[f"test-{name}-mean"] for name in ("mae", "mphe")} == log["all"]


def test_a_fold_can_be_driven_by_hand():
    matrix = DATA.matrix()
    fold = isoboost.training.CVPack(matrix, matrix, PARAMS)

    fold.update(0, None)

    expected = isoboost.train(PARAMS, matrix, 1).eval_set([(matrix, "train"), (matrix, "test")])
    assert fold.eval(0, None, False) == expected
