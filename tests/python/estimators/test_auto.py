"""AutoClassifier, AutoRegressor and AutoRanker."""

import io
import pickle
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, metrics
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import isoboost
from isoboost import AutoClassifier, AutoRanker, AutoRegressor
from isoboost._auto.candidates import Candidates
from isoboost._auto.effort import EFFORTS
from isoboost._auto.features import Features
from isoboost._auto.folds import Splitting
from isoboost._auto.gains import Gains
from isoboost._auto.problem import Problem
from isoboost._auto.settings import Settings
from isoboost._auto.trial import Trial, grow
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import assert_same_model, judged, sample


def shops(rows, seed=0):
    """The target follows a shop's level, a ratio, and weekends."""
    rng = np.random.default_rng(seed)
    shop, day = rng.integers(0, 60, rows), rng.integers(0, 700, rows)
    X = pd.DataFrame(
        {
            "ticket": [f"T{seed}-{row}" for row in range(rows)],
            "shop": [f"shop {number}" for number in shop],
            "kind": pd.Categorical(rng.choice(list("abcd"), rows)),
            "price": rng.uniform(1, 9, rows),
            "area": rng.uniform(1, 9, rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "land": "DE",
        }
    )
    levels = np.random.default_rng(99).normal(size=60)
    signal = levels[shop] + 3 * (X["price"] > X["area"]) + 2 * (day % 7 >= 5)
    return X, (signal + rng.normal(0, 0.3, rows)).to_numpy()


X, Y = shops(700)
X_NEW, Y_NEW = shops(2000, seed=1)
SMALL = sample(rows=120, gaps=False)


@pytest.fixture(scope="module")
def fitted():
    return AutoRegressor(n_jobs=1).fit(X, Y)


def rmse(actual, predicted):
    return metrics.mean_squared_error(actual, predicted) ** 0.5


def test_it_finds_the_cross_the_statistic_and_the_weekday(fitted):
    plain = isoboost.XGBRegressor(n_jobs=1).fit(X.drop(columns="ticket"), Y)

    error = rmse(Y_NEW, fitted.predict(X_NEW))

    assert error < 0.65 < 1 < rmse(Y_NEW, plain.predict(X_NEW.drop(columns="ticket")))
    assert "crosses" in max(fitted.trials_, key=lambda trial: trial["weight"])["name"]


def test_out_of_fold_results_are_honest_and_agree(fitted):
    assert fitted.oof_score_ == pytest.approx(rmse(Y, fitted.oof_prediction_))
    assert 0.95 < fitted.oof_score_ / rmse(Y_NEW, fitted.predict(X_NEW)) < 1.3
    assert sum(trial["weight"] for trial in fitted.trials_) == 1
    leader = max(fitted.trials_, key=lambda trial: trial["weight"])
    curve = fitted.evals_result()["folds"]["rmse"]
    assert curve[leader["rounds"] - 1] == pytest.approx(leader["oof_score"], rel=0.02)
    lines = fitted.summary().splitlines()
    assert lines[0].startswith("rmse on 5 folds")
    assert len(lines) == len(fitted.trials_) + 3
    assert lines[-1].split() == ["blend", f"{fitted.oof_score_:.5g}"]


def test_explanations_are_for_the_users_columns(fitted):
    values, bias = isoboost.interpret.shap_values(fitted, X_NEW[:50])

    assert values.shape == (50, X.shape[1])
    assert_allclose(values.sum(1) + bias, fitted.predict(X_NEW[:50]), atol=1e-4)
    shares = dict(zip(fitted.feature_names_in_, fitted.feature_importances_, strict=True))
    assert shares["ticket"] == shares["land"] == 0
    assert min(shares[name] for name in ("shop", "price", "area", "day")) > shares["kind"]


def test_one_file_holds_the_model_its_summary_and_its_intervals(fitted, tmp_path):
    fitted.save_model(tmp_path / "m.ubj")
    loaded, unpickled = AutoRegressor(), pickle.loads(pickle.dumps(fitted))
    loaded.load_model(tmp_path / "m.ubj")

    for model in (loaded, unpickled):
        assert_array_equal(model.predict_interval(X_NEW), fitted.predict_interval(X_NEW))
        assert model.summary() == fitted.summary()
    booster = isoboost.Booster(model_file=tmp_path / "m.ubj")
    assert_array_equal(booster.inplace_predict(X_NEW), fitted.predict(X_NEW))
    assert_array_equal(unpickled.oof_prediction_, fitted.oof_prediction_)
    assert not hasattr(loaded, "oof_prediction_")


def test_xgboost_loads_a_portable_model_and_no_other(fitted):
    xgboost = import_xgboost()
    typed = X.drop(columns=["day", "land"]).astype({"shop": "category", "ticket": "category"})

    model = AutoRegressor(portable=True, n_jobs=1).fit(typed, Y)

    theirs = xgboost.Booster(model_file=model.get_booster().save_raw())
    assert_allclose(theirs.inplace_predict(typed), model.predict(typed), atol=1e-5)
    with pytest.raises(xgboost.core.XGBoostError):
        xgboost.Booster(model_file=fitted.get_booster().save_raw())


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass", "ranking"])
def test_the_bytes_depend_only_on_the_data_and_the_seed(device, task):
    data = sample("multiclass" if task == "ranking" else task, rows=300, categories=(30, 12))
    kind = {"regression": AutoRegressor, "ranking": AutoRanker}.get(task, AutoClassifier)
    extras = {"qid": np.arange(300) % 25} if task == "ranking" else {"sample_weight": data.weight}

    def fit(**params):
        return kind(feature_types=data.types, cv=2, **params).fit(data.x, data.y, **extras)

    model, reference = fit(device=device, n_jobs=2), fit(device="cpu", n_jobs=1)

    assert_same_model(model.get_booster(), reference.get_booster())
    assert_array_equal(model.oof_prediction_, reference.oof_prediction_)
    assert fit(n_jobs=1, random_state=1).oof_score_ != reference.oof_score_


@pytest.mark.gpu
@pytest.mark.unsanitized  # it would take minutes, and the default effort runs the same kernels
def test_rows_on_the_gpu_give_the_same_model():
    cupy, data = pytest.importorskip("cupy"), sample("regression", rows=300, categories=(30, 12))
    options = {"feature_types": data.types, "cv": 2, "effort": "best"}

    model = AutoRegressor(**options).fit(cupy.asarray(data.x), cupy.asarray(data.y))

    reference = AutoRegressor(device="cpu", **options).fit(data.x, data.y)
    assert_same_model(model.get_booster(), reference.get_booster())
    intervals = model.predict_interval(cupy.asarray(data.x))
    assert_array_equal(intervals, reference.predict_interval(data.x))


@pytest.mark.parametrize("effort", ["default", "best"])
def test_nothing_is_learnt_from_noise_with_unique_ids(effort):
    rng = np.random.default_rng(0)
    codes = np.column_stack([np.arange(600), *(rng.integers(0, k, 600) for k in (150, 40, 12))])
    y = rng.integers(0, 2, 600)

    model = AutoClassifier(effort=effort, feature_types=["c"] * 4, n_jobs=1).fit(codes, y)

    assert model.oof_score_ == pytest.approx(np.log(2), abs=0.015)
    assert abs(metrics.roc_auc_score(y, model.oof_prediction_[:, 1]) - 0.5) < 0.08
    assert model.predict_proba(codes)[:, 1].std() < 0.08


@pytest.mark.parametrize("seed", range(3))
def test_an_id_that_returns_is_not_predicted_against_its_label(seed):
    ids, y = np.arange(300)[:, None], np.random.default_rng(seed).integers(0, 2, 300)

    model = AutoClassifier(feature_types=["c"], n_jobs=1).fit(ids, y)

    assert metrics.roc_auc_score(y, model.predict_proba(ids)[:, 1]) > 0.4


def test_an_empty_query_changes_nothing():
    x, y, weights = np.arange(80.0).reshape(40, 2) % 7, np.arange(40) % 3, np.arange(1, 6)

    model = AutoRanker(n_jobs=1).fit(x, y, group=[0, 10, 10, 10, 10], sample_weight=weights)

    without = AutoRanker(n_jobs=1).fit(x, y, group=[10] * 4, sample_weight=weights[1:])
    assert_same_model(model.get_booster(), without.get_booster())


def test_a_constraint_beyond_the_columns_does_not_reach_a_part_of_a_date():
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=90)})
    with pytest.raises(XGBoostError, match="for column 1, but X has 1"):
        AutoRegressor(monotone_constraints=[0, 1]).fit(frame, np.arange(90))


def test_feature_types_are_for_the_users_columns_and_not_the_parts_of_dates(tmp_path):
    codes = np.arange(300) % 5
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=300), "code": codes})

    model = AutoRegressor(feature_types=["q", "c"], n_jobs=1).fit(frame, codes % 2)

    assert model.get_booster().feature_types[:3] == ["q", "c", "float"]
    assert_allclose(model.predict(frame), codes % 2, atol=0.05)
    model.save_model(tmp_path / "model.json")
    loaded = AutoRegressor()
    loaded.load_model(tmp_path / "model.json")
    assert_array_equal(loaded.predict(frame), model.predict(frame))
    with pytest.raises(XGBoostError, match="has 3 entries, but there are 2 columns"):
        AutoRegressor(feature_types=["q"] * 3).fit(frame, codes)


def test_given_folds_may_not_divide_a_group():
    rows = np.arange(60)
    with pytest.raises(XGBoostError, match="Fold 0 of cv divides a group"):
        AutoRegressor(cv=[(rows[::2], rows[1::2])]).fit(rows[:, None], rows, groups=rows // 10)


def test_given_folds_without_weight_are_left_out():
    rows = np.arange(120)
    x, y, weight = rows[:, None] % 7, rows % 7 * 2.0, rows >= 30
    folds = [(rows[:end], rows[end : end + 30]) for end in (30, 60, 90)]

    model = AutoRegressor(cv=folds, n_jobs=1).fit(x, y, sample_weight=weight)

    rest = AutoRegressor(cv=folds[1:], n_jobs=1).fit(x, y, sample_weight=weight)
    assert_array_equal(model.predict(x), rest.predict(x))
    with pytest.raises(XGBoostError, match="No fold of cv has rows with a weight"):
        AutoRegressor(cv=folds[:1]).fit(x, y, sample_weight=weight)


def test_a_pair_of_categories_is_found_where_neither_tells_much():
    rng = np.random.default_rng(0)
    codes, effect = rng.integers(0, 16, (4000, 2)), rng.normal(size=(16, 16))
    y = effect[codes[:, 0], codes[:, 1]] + rng.normal(0, 0.2, 4000)

    model = AutoRegressor(feature_types=["c", "c"], cv=2, n_jobs=1).fit(codes[:3000], y[:3000])

    assert rmse(y[3000:], model.predict(codes[3000:])) < 0.3


def test_a_few_categories_are_split_into_groups():
    codes = np.arange(400)[:, None] % 8

    model = AutoRegressor(feature_types=["c"], cv=2, n_jobs=1).fit(codes, codes[:, 0] % 2)

    root = model.get_booster().get_dump()[0].splitlines()[0]
    assert "{1,3,5,7}" in root or "{0,2,4,6}" in root


def test_guided_draws_find_a_few_features_among_many_idle_ones(monkeypatch):
    x = np.random.default_rng(0).uniform(0, 1, (1600, 20))
    y = np.sin(4 * x[:, 0] * x[:, 1])

    def error():
        model = AutoRegressor(cv=2, portable=True, n_jobs=1).fit(x[:600], y[:600])
        return rmse(y[600:], model.predict(x[600:]))

    guided = error()
    monkeypatch.setattr(Gains, "feature_weights", lambda _, formulas: [1] * len(formulas))
    assert guided < 0.9 * error()


def test_no_held_out_label_guides_the_draws_of_its_fold():
    def held_out_predictions(y):
        problem = Problem(
            isoboost.DMatrix(SMALL.x, y),
            Settings({"nthread": 1}),
            Splitting(KFold(2), None, y),
            False,
        )
        features = Features(problem, ())
        formulas, candidates = features.plain(), Candidates(problem, features)
        scout = Trial(problem, replace(candidates.scout(formulas), patience=60), 0)
        scout.add_members(problem.folds)
        grow([scout], print)
        candidates.follow_scout(scout)
        trial = Trial(problem, replace(candidates.make("deep", formulas), most_rounds=5), 1)
        trial.candidate.params["learning_rate"] = 0.3
        trial.add_members(problem.folds)
        grow([trial], print)
        return trial.margins

    is_second = np.arange(120) >= 60
    before = held_out_predictions(SMALL.y)
    after = held_out_predictions(np.where(is_second, 100 * SMALL.x[:, 4], SMALL.y))

    assert_array_equal(after[is_second], before[is_second])
    assert (after[~is_second] != before[~is_second]).all()


def test_a_far_worse_candidate_gets_no_weight_under_a_noisy_metric():
    x = np.random.default_rng(0).normal(size=(200, 4))

    model = AutoClassifier(eval_metric="auc", cv=2, n_jobs=1).fit(x, x[:, 0] * x[:, 1] > -x[:, 2])

    assert model.oof_score_ >= max(trial["race_score"] for trial in model.trials_)


def test_a_marker_of_missing_values_stands_for_nan():
    x = sample(rows=120).x
    marked = np.nan_to_num(x, nan=-999)

    model = AutoRegressor(missing=-999, cv=2, n_jobs=1).fit(marked, SMALL.y)

    expected = AutoRegressor(cv=2, n_jobs=1).fit(x, SMALL.y).predict(x)
    assert np.isnan(x).any()
    assert_array_equal(model.predict(marked), expected)


def test_real_classes_are_learnt_better_than_with_xgboosts_defaults():
    x, numbers = datasets.load_wine(return_X_y=True)
    y = np.array(["red", "rosé", "white"])[numbers]

    model = AutoClassifier(cv=3, n_jobs=1).fit(x[::2], y[::2])

    plain = isoboost.XGBClassifier(n_jobs=1).fit(x[::2], y[::2])
    ours, theirs = (metrics.log_loss(y[1::2], m.predict_proba(x[1::2])) for m in (model, plain))
    assert ours < theirs
    assert model.score(x[1::2], y[1::2]) > 0.9
    assert model.oof_score_ == pytest.approx(metrics.log_loss(y[::2], model.oof_prediction_), 1e-5)


def test_many_classes_share_their_trees():
    x, y = datasets.make_blobs(240, 4, centers=12, random_state=0)

    model = AutoClassifier(cv=2, n_jobs=1).fit(x[:180], y[:180])

    assert model.score(x[180:], y[180:]) > 0.85
    assert any("sketch_outputs" in trial["params"] for trial in model.trials_)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_new_rows_and_widen_with_the_noise(coverage):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (23_000, 2))
    y = 10 * x[:, 0] + rng.normal(0, 0.2 + x[:, 0])
    model = AutoRegressor(cv=3, portable=True, n_jobs=1).fit(x[:3000], y[:3000])

    lower, upper = model.predict_interval(x[3000:], coverage).T

    inside, is_noisy = (lower <= y[3000:]) & (y[3000:] <= upper), x[3000:, 0] > 0.5
    assert inside.mean() == pytest.approx(coverage, abs=0.02)
    assert inside[is_noisy].mean() == pytest.approx(coverage, abs=0.04)
    assert (upper - lower)[is_noisy].mean() > 1.5 * (upper - lower)[~is_noisy].mean()


def test_intervals_refuse_what_they_cannot_support(fitted):
    with pytest.raises(XGBoostError, match="coverage is 90, but must be between 0 and 1"):
        fitted.predict_interval(X, 90)
    with pytest.raises(XGBoostError, match=r"700 validated rows can support at most 0\.9985"):
        fitted.predict_interval(X, 0.9999)
    quantiles = AutoRegressor(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9], cv=2)
    assert quantiles.fit(SMALL.x, SMALL.y).oof_prediction_.shape == (120, 2)
    with pytest.raises(XGBoostError, match="has no intervals"):
        quantiles.predict_interval(SMALL.x)


def test_several_targets_and_labels():
    y = np.column_stack([SMALL.y, 100 - SMALL.y])

    regressor, classifier = AutoRegressor(cv=2).fit(SMALL.x, y), AutoClassifier(cv=2)

    assert regressor.score(SMALL.x, y) > 0.7
    assert regressor.predict_interval(SMALL.x).shape == (120, 2, 2)
    assert classifier.fit(SMALL.x, y > y.mean(0)).score(SMALL.x, y > y.mean(0)) > 0.8


@pytest.mark.parametrize("cv", [None, GroupKFold(3)])
def test_groups_keep_what_only_a_group_knows_out_of_the_score(cv):
    rng = np.random.default_rng(0)
    patient = np.arange(400) % 40
    x, y = rng.normal(size=(40, 3))[patient], rng.normal(size=40)[patient]
    names = np.array([f"p{number}" for number in patient])

    grouped = AutoRegressor(cv=cv, n_jobs=1).fit(x, y, groups=names)

    assert grouped.oof_score_ > 0.8 * y.std() > 8 * AutoRegressor(cv=2).fit(x, y).oof_score_


def test_a_time_series_is_validated_forwards_and_refitted_on_all_rows():
    time = np.arange(200.0)[:, None]

    model = AutoRegressor(cv=TimeSeriesSplit(3), n_jobs=1).fit(time, time[:, 0])

    assert_array_equal(np.isnan(model.oof_prediction_), np.arange(200) < 50)
    assert (model.oof_prediction_[50:] < time[50:, 0]).all()
    assert model.predict([[199.0]])[0] > 190


def test_monotone_constraints_hold_for_numbers_and_dates():
    model = AutoRegressor(monotone_constraints={"area": -1, "day": 1}, cv=2, n_jobs=1).fit(X, Y)

    rows = X_NEW[:40]
    by_area = [model.predict(rows.assign(area=area)) for area in np.linspace(1, 9, 9)]
    by_day = [model.predict(rows.assign(day=day)) for day in pd.date_range("2024-05-01", periods=9)]
    assert (np.diff(by_area, axis=0) <= 0).all()
    assert (by_area[0] > by_area[-1] + 1).all()
    assert (np.diff(by_day, axis=0) >= 0).all()


def test_weights_count_in_any_units_and_a_zero_hides_a_label():
    weight = np.arange(120) % 3 / 2

    def predictions(y, scale):
        return AutoRegressor(cv=2).fit(SMALL.x, y, sample_weight=weight * scale).predict(SMALL.x)

    expected = predictions(SMALL.y, 1)
    assert_array_equal(predictions(np.where(weight == 0, 1e3, SMALL.y), 2**-20), expected)
    assert metrics.r2_score(SMALL.y, expected) > 0.5


def test_the_objective_and_the_metric_are_the_callers():
    counts = np.round(np.exp(SMALL.y))

    def squared(y, margins):
        return margins - y, np.ones_like(y)

    poisson = AutoRegressor(objective="count:poisson", eval_metric="mae", cv=2).fit(SMALL.x, counts)
    own = AutoRegressor(objective=squared, eval_metric=metrics.r2_score, cv=2).fit(SMALL.x, SMALL.y)

    assert (poisson.predict(SMALL.x) > 0).all()
    assert poisson.predict_interval(SMALL.x, 0.99).min() == 0
    assert poisson.oof_score_ == pytest.approx(np.abs(counts - poisson.oof_prediction_).mean())
    assert own.oof_score_ == pytest.approx(metrics.r2_score(SMALL.y, own.oof_prediction_))
    assert own.oof_score_ > 0.5


def test_sparse_rows_are_learnt():
    x = scipy.sparse.random(300, 200, 0.05, "csr", random_state=0)
    y = x[:, :20].sum(1).A1 > 0

    assert AutoClassifier(cv=2, n_jobs=1).fit(x, y).score(x, y) > 0.85


def test_a_ranker_keeps_queries_whole_and_scores_out_of_fold():
    data = judged("rank:ndcg", rows=800, queries=40)
    x, y, qid = data["data"], data["label"], data["qid"]
    model = AutoRanker(eval_metric="ndcg@5", cv=2, n_jobs=1)

    model.fit(pd.DataFrame(x).add_prefix("x").assign(qid=qid), y, sample_weight=data["weight"])

    score = isoboost.metrics.ndcg(y, model.oof_prediction_, qid=qid, weight=data["weight"], k=5)
    assert model.oof_score_ == pytest.approx(score)
    assert score > 0.8
    with pytest.raises(XGBoostError, match="divides a query"):
        AutoRanker(cv=[(np.arange(0, 800, 2), np.arange(1, 800, 2))]).fit(x, y, qid=qid)
    with pytest.raises(XGBoostError, match="groups divides a query"):
        AutoRanker().fit(x, y, qid=qid, groups=np.arange(800) % 5)


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2], [0] * 39 + [1], [0, 1] * 20 + [2]], ids=len)
def test_few_rows_and_rare_classes_give_a_working_model(y):
    x = np.array(y, float)[:, None] + np.arange(len(y))[:, None] / 1000

    model = AutoClassifier(n_jobs=1).fit(x, y)

    probabilities = model.predict_proba(x)
    assert_array_equal(model.classes_, np.unique(y))
    assert_allclose(probabilities.sum(1), 1, rtol=1e-6)
    assert (probabilities[np.arange(len(y)), y] > 0.005).all()
    assert len(y) < 10 or (model.predict(x)[:-1] == y[:-1]).all()


def test_constant_targets_and_columns_give_the_constant():
    frame = pd.DataFrame({"a": np.ones(30), "b": ["x"] * 30})

    assert_allclose(AutoRegressor().fit(frame, np.arange(30) % 2).predict(frame), 0.5, atol=0.1)
    assert_allclose(AutoRegressor().fit(SMALL.x, np.full(120, 7)).predict_interval(SMALL.x), 7)


@pytest.mark.parametrize(
    ("model", "changes", "cause"),
    [
        (AutoClassifier(), {"y": np.zeros(120)}, "y has only one class"),
        (
            AutoRegressor(),
            {"X": SMALL.x[:1], "y": [1]},
            "1 sample, but validation needs at least 2",
        ),
        (AutoRegressor(cv=5), {"X": SMALL.x[:3], "y": [1, 2, 3]}, "3 samples, but cv asks for 5"),
        (AutoRegressor(cv=1), {}, "cv is 1, but there must be at least 2 folds"),
        (AutoRegressor(cv="five"), {}, "cv"),
        (AutoRegressor(cv=[([0, 1], [1, 2])]), {}, "tests on rows that it also trains on"),
        (AutoRegressor(cv=[([0], [120])]), {}, "row numbers from 0 to 119"),
        (AutoRegressor(), {"groups": np.zeros(120)}, "1 group or query"),
        (AutoRegressor(), {"groups": [1, 2]}, "groups must have an id of one kind for each row"),
        (AutoRegressor(), {"groups": ["a", None] * 60}, r"groups\[1\] is None"),
        (AutoRegressor(), {"sample_weight": np.zeros(120)}, "weight"),
        (AutoRegressor(), {"y": np.where(np.arange(120) == 77, np.nan, 1)}, r"label\[77\]"),
        (AutoRegressor(objective="reg:gamma"), {"y": 1.0 * (np.arange(120) != 77)}, r"\[77\]"),
        (AutoRegressor(effort="most"), {}, "effort is 'most', but must be 'default' or 'best'"),
        (AutoRegressor(efort="best"), {}, "no parameter 'efort'. Did you mean 'effort'"),
        (AutoRegressor(max_depth=3), {}, "max_depth is given, but it is no parameter of the task"),
        (AutoRegressor(monotone_constraints={"size": 1}), {}, "size"),
        (AutoRanker(), {"y": np.zeros(120)}, "X has no queries"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, changes, cause):
    with pytest.raises(XGBoostError, match=cause):
        model.fit(**{"X": SMALL.x, "y": SMALL.y, **changes})

    assert not hasattr(model, "oof_score_")


def test_progress_goes_to_a_terminal_or_where_it_is_asked_for(capsys, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    model = AutoRegressor(cv=2)
    model.fit(SMALL.x, SMALL.y)
    assert capsys.readouterr() == ("", "")
    model.fit(SMALL.x, SMALL.y, verbose=True)
    assert capsys.readouterr().err.splitlines()[-1] == "[4/4] Refitting on all rows"

    pytest.importorskip("tqdm")
    monkeypatch.setattr("isoboost._auto.progress._QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("ISOBOOST_PROGRESS", raising=False)
    model.fit(SMALL.x, SMALL.y, verbose=False)
    assert terminal.getvalue() == ""
    model.fit(SMALL.x, SMALL.y)
    assert "Screening features, round" in terminal.getvalue()


def test_they_are_scikit_learn_estimators():
    model = AutoClassifier(cv=KFold(2), class_weight="balanced", scale_pos_weight=1)

    scores = cross_val_score(clone(model), SMALL.x, SMALL.y > 0, cv=2, error_score="raise")

    assert scores.min() > 0.7
    assert repr(AutoRegressor().set_params(effort="best")) == "AutoRegressor(effort='best')"
    assert "max_depth" not in model.get_params()
    with pytest.raises(XGBoostError, match="max_depth"):
        model.set_params(max_depth=2).fit(SMALL.x, SMALL.y > 0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [AutoClassifier, AutoRegressor])
def test_scikit_learns_checks_pass(kind, monkeypatch):
    monkeypatch.setitem(EFFORTS, "default", replace(EFFORTS["default"], most_rounds=15))
    results = check_estimator(kind(cv=2, portable=True, n_jobs=1), on_fail=None)

    # Repeated rows would fall into different folds, and several targets are predicted in float32.
    excused = ("check_sample_weight_equivalence", "check_regressor_multioutput")
    failed = [r for r in results if r["status"] == "failed"]
    assert not {
        r["check_name"]: r["exception"] for r in failed if not r["check_name"].startswith(excused)
    }
    assert sum(r["status"] == "passed" for r in results) > 40
