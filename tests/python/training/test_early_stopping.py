"""Early stopping gives the best model itself, and knows which way a score is better."""

import pickle

import numpy as np
import pytest

import isoboost
from isoboost.callback import EarlyStopping, TrainingCallback
from isoboost.core import XGBoostError
from samples import assert_same_model, judged, sample

DATA = sample(rows=400)
BINARY = sample("binary", rows=800, weighted=False)
DROPOUT = {"rate_drop": 0.5, "one_drop": True, "max_depth": 2}


def telling(scores, name="told"):
    remaining = iter(scores)
    return lambda *_: (name, next(remaining))


def scripted(scores, name="told", params=None, matrix=None, **options):
    """Trains while a custom metric gives these scores."""
    matrix = matrix or DATA.matrix()
    options |= {"evals": [(matrix, "all")], "custom_metric": telling(scores, name)}
    return isoboost.train(params or {}, matrix, len(scores), verbose_eval=False, **options)


def unmarked(model):
    model.set_attr(best_iteration=None, best_score=None)
    return model


@pytest.mark.parametrize("params", [{}, DROPOUT], ids=["plain", "dropout"])
@pytest.mark.parametrize("patience", [2, 9], ids=["stopped", "out of rounds"])
def test_the_model_is_that_of_the_best_round(device, params, patience):
    params = {**params, "device": device}

    model = scripted([5, 6, 4, 3, 7, 7, 7], params=params, early_stopping_rounds=patience)

    assert (model.best_iteration, model.best_score) == (3, 3)
    ranged = model.inplace_predict(DATA.x, iteration_range=(0, model.best_iteration + 1))
    np.testing.assert_array_equal(ranged, model.inplace_predict(DATA.x))
    assert_same_model(unmarked(model), DATA.train(4, **params))


def test_position_biases_are_those_of_the_best_round(device):
    params = {"objective": "rank:ndcg", "lambdarank_unbiased": True, "device": device}
    matrix = isoboost.DMatrix(**judged("rank:ndcg", rows=300, queries=10))

    model = scripted([2, 1, 3, 3], params=params, matrix=matrix, early_stopping_rounds=2)

    assert_same_model(unmarked(model), isoboost.train(params, matrix, 2))


def test_a_continued_model_with_dropout_returns_to_its_best_round():
    start = DATA.train(2, **DROPOUT)

    model = scripted([2, 1, 3, 3], params=DROPOUT, xgb_model=start, early_stopping_rounds=2)

    assert model.best_iteration == 3
    assert_same_model(unmarked(model), DATA.train(4, **DROPOUT))


@pytest.mark.parametrize("patience", [None, 2])
def test_save_best_false_keeps_the_later_rounds(patience):
    stopper = EarlyStopping(rounds=2, save_best=False)

    model = scripted([2, 1, 3, 3, 3], callbacks=[stopper], early_stopping_rounds=patience)

    assert (model.best_iteration, model.num_boosted_rounds()) == (1, 4)


@pytest.mark.parametrize("params", [{}, DROPOUT], ids=["plain", "dropout"])
def test_other_callbacks_get_the_best_model_and_keep_what_they_stored(params):
    class Marker(TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            model.set_attr(epoch=epoch)
            model.note = epoch

        def after_training(self, model):
            model.set_attr(seen=model.num_boosted_rounds())
            return model

    stopper = EarlyStopping(rounds=2)
    model = scripted([2, 1, 3, 3], params=params, callbacks=[Marker(), stopper])

    assert (model.attr("seen"), model.attr("epoch"), model.note) == ("2", "3", 3)
    assert b"Booster" not in pickle.dumps(stopper)


@pytest.mark.parametrize("step", [1, -1])
def test_of_two_stoppers_the_one_that_stops_chooses(step):
    stoppers = [EarlyStopping(rounds=2), EarlyStopping(rounds=2, metric_name="rmse")]

    model = scripted([2, 1, 3, 3, 3], callbacks=stoppers[::step])

    assert (model.best_iteration, model.best_score, model.num_boosted_rounds()) == (1, 1, 2)


@pytest.mark.parametrize("patience", [2, 9], ids=["stopped", "out of rounds"])
def test_cv_ends_with_the_best_round(patience):
    folds = []

    class Keeper(TrainingCallback):
        def after_training(self, model):
            folds.extend(model.cvfolds)
            return model

    table = isoboost.cv(
        DROPOUT,
        DATA.matrix(),
        5,
        nfold=2,
        custom_metric=telling(np.repeat([3, 1, 2, 2, 2], 4)),
        early_stopping_rounds=patience,
        callbacks=[Keeper()],
        as_pandas=False,
    )

    assert table["test-told-mean"] == [3, 1]
    assert len(folds) == 2
    for fold in folds:
        assert_same_model(unmarked(fold.bst), isoboost.train(DROPOUT, fold.dtrain, 2))


@pytest.mark.parametrize(
    ("name", "maximize", "best"),
    [
        *((name, None, 1) for name in ("auc", "AUC", "ndcg@5", "mrr", "recall-")),
        *((name, None, 1) for name in ("roc_auc_score", "lift_score")),
        *((name, None, 2) for name in ("score", "mape", "rmse_score", "recall_loss", "mrrx")),
        *((name, None, 2) for name in ("prediction_error", "auc_gap", "map_distance")),
        ("score", True, 1),
        ("auc", False, 2),
        ("lift_score", False, 2),
    ],
)
def test_the_direction_follows_the_metrics_whole_name(name, maximize, best):
    model = scripted([2, 3, 1, 2, 2, 2], name, early_stopping_rounds=2, maximize=maximize)

    assert model.best_iteration == best


def fit_by(name, sign, run=isoboost.train, **options):
    """Stops by `sign` times the mean distance of the predictions from the labels."""

    def metric(predictions, matrix):
        return name, sign * float(np.abs(predictions - matrix.get_label()).mean())

    if run is isoboost.train:
        options["evals"] = [(BINARY.rows(slice(400, None)).matrix(), "held")]
    params = {**BINARY.params, "max_depth": 2, "eta": 0.1, "disable_default_eval_metric": True}
    matrix = BINARY.rows(slice(400)).matrix()
    options |= {"custom_metric": metric, "early_stopping_rounds": 5, "verbose_eval": False}
    return run(params, matrix, 8, **options)


@pytest.mark.parametrize("run", [isoboost.train, isoboost.cv])
@pytest.mark.parametrize(
    ("name", "sign"),
    [("closeness", -1), ("neg_mean_error", -1), ("mae_score", -1), ("distance_score", 1)],
)
def test_a_guess_that_training_contradicts_is_refused(run, name, sign):
    with pytest.raises(XGBoostError, match=f"'{name}'.*maximize=True"):
        fit_by(name, sign, run)


def test_maximize_settles_it():
    assert fit_by("closeness", -1, maximize=True).best_iteration == 7
    assert fit_by("closeness", -1, maximize=False).best_iteration == 0
    assert fit_by("distance", 1).best_iteration == 7


def test_a_guess_is_checked_under_a_custom_objective():
    def squared(margins, matrix):
        return margins - matrix.get_label(), np.ones_like(margins)

    with pytest.raises(XGBoostError, match="maximize"):
        fit_by("closeness", -1, obj=squared)


@pytest.mark.parametrize("run", [isoboost.train, isoboost.cv])
@pytest.mark.parametrize("custom_objective", [False, True])
def test_a_right_guess_stands_where_only_the_objectives_loss_falls(run, custom_objective):
    """Squared error moves the predictions from the groups' medians to their means."""
    group = np.arange(800) % 2
    y = 10.0 * group + 5 * (np.arange(800) % 10 < 2)
    matrix = isoboost.DMatrix(group[:, None], y, base_margin=10.0 * group)
    options = {
        "obj": (lambda m, rows: (m - rows.get_label(), m * 0 + 1)) if custom_objective else None,
        "custom_metric": lambda p, rows: ("miss", np.mean(np.abs(p - rows.get_label()))),
        **({"evals": [(matrix, "all")]} if run is isoboost.train else {"as_pandas": False}),
    }

    result = run({"eta": 0.05}, matrix, 9, early_stopping_rounds=4, verbose_eval=False, **options)

    assert len(result["test-miss-mean"] if run is isoboost.cv else result.get_dump()) == 1


def test_a_dip_in_the_second_round_does_not_hide_a_wrong_guess():
    with pytest.raises(XGBoostError, match="maximize"):
        scripted([1, 0.9, 2, 3, 4, 5, 6, 7], params={"eta": 0.1}, early_stopping_rounds=9)


def test_the_first_round_may_be_the_best():
    assert scripted([1, 1, 1], early_stopping_rounds=2).best_iteration == 0
    assert scripted([1, 2, 3], "my_loss", early_stopping_rounds=2).best_iteration == 0
    assert scripted([3, 2, 1, 0], "roc_auc_score", early_stopping_rounds=3).best_iteration == 0

    opposite = isoboost.DMatrix(DATA.x, -DATA.y)  # whose loss rises too
    options = {"evals": [(opposite, "opposite")], "custom_metric": telling([1, 2, 3])}
    model = isoboost.train({}, DATA.matrix(), 3, early_stopping_rounds=2, verbose_eval=0, **options)
    assert model.num_boosted_rounds() == 1
