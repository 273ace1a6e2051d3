"""`isoboost.report`."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, dummy, metrics

import isoboost
from isoboost._describe.feature_values import FeatureValues
from isoboost._report import charts, verdict
from isoboost._report.classes import Sweep
from isoboost.core import XGBoostError
from report_pages import HOSTILE, Page

matplotlib = pytest.importorskip("matplotlib")
pytest.importorskip("jinja2")


@pytest.fixture(autouse=True)
def quick(monkeypatch, request):
    """Drawing takes most of a report's time, so only the tests that read charts do it."""
    monkeypatch.setattr(verdict, "_MOST_RESAMPLES", 200)
    if "chart" not in request.node.name:
        blank = lambda _, file, **__: file.write(b"<svg/>")  # noqa: E731
        monkeypatch.setattr(charts.require("matplotlib.figure", "").Figure, "savefig", blank)


def halves(load):
    x, y = load(return_X_y=True, as_frame=True)
    return x[::2], y[::2], x[1::2], y[1::2]


def noise(rows, columns=2, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def fit(x, y, rounds=10, **params):
    return isoboost.train(params, isoboost.DMatrix(x, y), rounds)


def test_a_classifiers_figures_and_charts(tmp_path):
    x, y, new, actual = halves(datasets.load_breast_cancer)
    y, actual = (labels.map({0: "malignant", 1: "benign"}) for labels in (y, actual))
    model = isoboost.XGBClassifier(n_estimators=10).fit(x, y, eval_set=[(x, y)], verbose=False)

    report = isoboost.report(model, new, actual)

    page, answers = Page(report.html), model.predict(new)
    usual = dummy.DummyClassifier().fit(new, actual)
    for side, judged in (("first", model), ("second", usual)):
        probability = judged.predict_proba(new)[:, 1]
        expected = {
            "accuracy": judged.score(new, actual),
            "logloss": metrics.log_loss(actual, probability),
            "auc": metrics.roc_auc_score(actual, probability),
        }
        assert {m: getattr(report.scores[m], side) for m in expected} == pytest.approx(expected)
    assert report.summary.startswith("The model beats the baseline. On 284 rows")
    assert f"“benign”, is right {(actual == 'benign').mean():.1%}" in report.summary
    counts = [
        [int(cell.split("|")[0]) for cell in page.row(f"Actually {c}")] for c in model.classes_
    ]
    assert_array_equal(counts, metrics.confusion_matrix(actual, answers))
    sizes = np.abs(isoboost.interpret.shap_values(model, new)[0]).mean(axis=0)
    name, share, _ = page.after("Feature")[0]
    assert (name, share) == (x.columns[sizes.argmax()], f"{sizes.max() / sizes.sum():.1%}")
    titles = {
        "Calibration",
        "ROC curve",
        "Precision and recall",
        "Lift",
        "Learning curve: Log loss",
    }
    assert {name, *titles} <= set(page.charts)
    report.save(tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text("utf-8") == report.html


def test_the_other_class_can_be_the_positive_one():
    x, y, new, actual = halves(datasets.load_breast_cancer)
    model = fit(x.iloc[:, :2], y, objective="binary:logistic")
    new = new.iloc[:, :2]

    usual, other = (isoboost.report(model, new, actual, positive=label) for label in (1, 0))

    expected = metrics.recall_score(actual, model.inplace_predict(new) > 0.5, pos_label=0)
    assert other.scores["recall"].first == pytest.approx(expected)
    assert other.summary == usual.summary
    assert Page(other.html).after("Feature")[:2] == Page(usual.html).after("Feature")[:2]
    assert "The positive class is “0”" in other.html


def test_curves_are_scikit_learns_with_ties_and_weights():
    label, score, weight = np.arange(90) % 3 == 0, noise(90)[:, 0].round(1), np.arange(90) % 4

    sweep = Sweep.of(label, score, weight)

    alarms, found, _ = metrics.roc_curve(
        label, score, sample_weight=weight, drop_intermediate=False
    )
    assert_allclose(sweep.positives / sweep.positives[-1], found)
    assert_allclose((sweep.flagged - sweep.positives) / (weight @ ~label), alarms)


def test_a_model_of_noise_is_not_praised():
    x, y = noise(600), noise(600, 1, seed=1)[:, 0]
    labels = y > 1

    regressor = isoboost.report(fit(x[:300], y[:300], 30), x[300:], y[300:])
    model = fit(x[:300], labels[:300], 2, objective="binary:logistic")
    classifier = isoboost.report(model, x[300:], labels[300:])

    assert regressor.summary.startswith("The model is worse than the baseline.")
    assert classifier.summary.startswith("The model is not clearly better than the baseline.")


def test_good_probabilities_count_where_the_answer_is_always_the_same():
    x = noise(2000)
    y = np.random.default_rng(1).random(2000) < np.where(x[:, 0] > 0, 0.3, 0.02)
    model = fit(x[:1000], y[:1000], objective="binary:logistic", max_depth=1)

    summary = isoboost.report(model, x[1000:], y[1000:]).summary

    assert summary.startswith("The model's answers do not beat the baseline, but its probabilities")


def test_a_weighted_regressor_and_its_worst_slice():
    x = pd.DataFrame({"size": noise(800)[:, 0], "shop": pd.Categorical([*"abcd"] * 200)})
    errors = noise(800, 1, seed=1)[:, 0] * np.where(x["shop"] == "c", 3, 0.3)
    y, weight = 3 * x["size"] + 2 * x["shop"].cat.codes + errors, np.arange(400) % 3 + 1
    model, new, actual = fit(x[:400], y[:400], max_depth=3), x[400:], y[400:]

    report = isoboost.report(model, new, actual, weight=weight)

    def rmse(predicted, rows=slice(None)):
        return np.average((actual - predicted)[rows] ** 2, weights=weight[rows]) ** 0.5

    score, predicted = report.scores["rmse"], model.inplace_predict(new)
    expected = [rmse(predicted), rmse(np.average(actual, weights=weight))]
    assert_allclose([score.first, score.second], expected, 1e-5)
    page = Page(report.html)
    rule, rows, error, _ = page.after("Slice")[0]
    assert (rule, rows) == ("shop is “c”", "100")
    assert error.startswith(f"{rmse(predicted, (new['shop'] == 'c').to_numpy()):.2f}|")
    shuffles = (
        new.assign(size=new["size"].sample(frac=1, random_state=s).values) for s in range(9)
    )
    harm = np.mean([rmse(model.inplace_predict(rows)) for rows in shuffles]) - score.first
    assert float(page.row("size")[1]) == pytest.approx(harm, rel=0.1)
    assert report.warnings == []


def test_a_ranker_is_set_beside_a_random_order():
    x = pd.DataFrame(noise(600), columns=["a", "b"])
    grade = np.digitize(x["a"] + noise(600, 1, seed=1)[:, 0], [1, 2])
    x["qid"] = [f"q{n // 6}" for n in range(600)]
    model = isoboost.XGBRanker(n_estimators=5).fit(x[:300], grade[:300])

    report = isoboost.report(model, x[300:], grade[300:])

    gains, scores = (2 ** grade[300:] - 1).reshape(50, 6), model.predict(x[300:]).reshape(50, 6)
    ours, chance = (
        np.array(
            [
                metrics.ndcg_score([g], [s]) if g.any() else 1
                for g, s in zip(gains, side, strict=True)
            ]
        )
        for side in (scores, 0 * scores)
    )
    score = report.scores["ndcg@10"]
    assert_allclose([score.first, score.second], [ours.mean(), chance.mean()], 1e-6)
    assert Page(report.html).after("Query")[0][0] == f"q{50 + (ours - chance).argmin()}"
    assert f"No row is relevant in {(~gains.any(axis=1)).sum()} of the 50" in report.warnings[0]


def test_a_ranker_may_have_any_numbers_for_labels():
    x, gains = noise(120, 1), np.exp(noise(120, 1)[:, 0] + noise(120, 1, seed=1)[:, 0])
    model = isoboost.train(
        {"objective": "rank:pairwise"}, isoboost.DMatrix(x, gains, group=[6] * 20)
    )

    score = isoboost.report(model, x, gains, group=[6] * 20).scores["ndcg@10"]

    expected = metrics.ndcg_score(gains.reshape(20, 6), model.inplace_predict(x).reshape(20, 6))
    assert score.first == pytest.approx(expected)


def test_a_multiclass_confusion_matrix():
    x, y, new, actual = halves(datasets.load_wine)
    model = fit(x.iloc[:, :2], y, objective="multi:softmax", num_class=3)

    page = Page(isoboost.report(model, new.iloc[:, :2], actual).html)

    counts = [[int(cell.split("|")[0]) for cell in page.row(f"Actually {c}")] for c in range(3)]
    assert_array_equal(
        counts, metrics.confusion_matrix(actual, model.inplace_predict(new.iloc[:, :2]))
    )


X = noise(240)
TIMES = np.exp(X[:, 0] + noise(240, 1, seed=1)[:, 0] / 2)


@pytest.mark.parametrize(
    ("params", "fields", "metric"),
    [
        ({"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, {}, "quantile"),
        ({"objective": "reg:expectileerror", "expectile_alpha": 0.8}, {}, "expectile"),
        ({"objective": "reg:normal"}, {}, "normal-nloglik"),
        ({"objective": "count:poisson"}, {"base_margin": X[:, 1] / 9}, "rmse"),
        ({"objective": "survival:cox"}, {}, "cox-nloglik"),
        (
            {"objective": "survival:aft"},
            {"label": None, "label_lower_bound": TIMES, "label_upper_bound": 2 * TIMES},
            "aft-nloglik",
        ),
        ({}, {"label": np.column_stack([TIMES, -TIMES])}, "rmse"),
        ({"objective": "binary:logistic"}, {"label": TIMES[:, None] > [1, 2]}, "logloss"),
        (
            {"objective": "binary:logistic"},
            {"label": TIMES > 1, "qid": np.arange(240) // 4, "weight": np.arange(60) % 3 + 1},
            "logloss",
        ),
        ({"objective": "binary:hinge"}, {"label": TIMES > 1}, "accuracy"),
        ({"objective": "binary:logitraw"}, {"label": TIMES > 1, "qid": np.arange(240) // 4}, "auc"),
    ],
)
def test_each_kind_of_model_is_scored_as_it_scores_itself(params, fields, metric):
    whole = isoboost.DMatrix(X, **{"label": TIMES, **fields})
    learnt, held = (whole.slice(rows, allow_groups=True) for rows in np.split(np.arange(240), 2))
    model = isoboost.train({**params, "max_depth": 2, "eval_metric": metric}, learnt, 10)

    score = isoboost.report(model, held).scores[metric]

    assert score.first == pytest.approx(float(model.eval(held).split(":")[-1]))
    assert (score.first > score.second) == (metric in ("accuracy", "auc"))


@pytest.mark.parametrize("leak", ["number", "category", "gaps"])
def test_a_column_that_gives_away_the_target_is_named(leak):
    y = TIMES if leak == "number" else TIMES > 1
    column = {
        "number": np.log(TIMES),
        "category": pd.Categorical(np.where(y, "refund", "none")),
        "gaps": np.where(y, X[:, 1], np.nan),
    }[leak]
    x = pd.DataFrame({"honest": X[:, 0], "later": column})
    y = np.log(y) if leak == "number" else y
    model = fit(x[:120], y[:120], objective=None if leak == "number" else "binary:logistic")

    report = isoboost.report(model, x[120:], y[120:])

    assert [text[:36] for text in report.warnings] == ["The column “later” alone gives away "]
    assert "but see the warnings" in report.summary


def test_training_rows_and_shifted_rows_are_noticed():
    x = noise(2000, 3)
    y = x.sum(axis=1) + noise(2000, 1, seed=1)[:, 0]
    model = fit(x[:1600], y[:1600], 8)

    whole, new = (isoboost.report(model, x[start:], y[start:] + 1).warnings for start in (0, 1600))

    assert "trained on many of these rows" in whole[0]
    assert [text[:23] for text in new] == ["The predictions average"]


def test_rounds_past_the_best_are_noticed_unless_an_estimator_drops_them():
    y, stopping = X[:, 0] + noise(240, 1, seed=1)[:, 0], isoboost.callback.EarlyStopping
    warnings = []
    for callbacks in ([], [stopping(rounds=30, save_best=False)]):
        model = isoboost.XGBRegressor(
            n_estimators=30, learning_rate=0.5, max_depth=6, callbacks=callbacks
        )
        model.fit(X[:120], y[:120], eval_set=[(X[120:], y[120:])], verbose=False)
        report = isoboost.report(model, X[120:], y[120:])
        assert report.scores["r2"].first == pytest.approx(model.score(X[120:], y[120:]), 1e-4)
        warnings.append(any("overfitted" in text for text in report.warnings))

    assert warnings == [True, False]


def tables():
    """The rows to train on, and the same rows in another form."""
    frame = pd.DataFrame({"at": 1.7e9 + np.arange(240.0), "kind": pd.Categorical([*"abc"] * 80)})
    recoded = frame.assign(kind=frame["kind"].cat.reorder_categories([*"cab"]))
    yield frame, recoded[["kind", "at"]]
    yield (frame.assign(kind=pd.Categorical([7, 3, 5] * 80)),) * 2
    yield (sparse.random(240, 30, 0.15, "csr", random_state=0),) * 2
    yield (np.where(X > 1, np.nan, X),) * 2


@pytest.mark.parametrize(("x", "same"), list(tables()))
def test_values_read_back_from_a_matrix_predict_as_shuffled_rows_do(x, same):
    model, order = fit(x, np.arange(240) % 50 + 20 * (np.arange(240) % 3)), np.arange(100)[::-1]
    values = FeatureValues(model, isoboost.DMatrix(same), model._score_keys(), ())

    for feature in values.used[:2]:
        if isinstance(x, pd.DataFrame):
            shuffled = x[:100].assign(**{x.columns[feature]: x.iloc[order, feature].values})
        else:
            shuffled = x[:100].toarray() if sparse.issparse(x) else x[:100].copy()
            shuffled[:, feature] = shuffled[order, feature]
        expected = model.inplace_predict(shuffled)
        assert_array_equal(values.margins_with(feature, order)[:, 0], expected)
        assert (expected != model.inplace_predict(x[:100])).any()


def test_names_and_values_stay_text_in_tables_and_charts():
    kinds = pd.Categorical(np.array(HOSTILE)[np.arange(240) % 3])
    x = pd.DataFrame({HOSTILE[0]: X[:, 0], HOSTILE[2]: kinds})
    y = pd.Series(np.where(X.sum(axis=1) + kinds.codes > 1, *HOSTILE[:2]), name=HOSTILE[1])
    model = isoboost.XGBClassifier(n_estimators=5).fit(x[:120], y[:120])

    with matplotlib.rc_context({"text.usetex": True}):
        report = isoboost.report(model, x[120:], y[120:])

    page, shown = Page(report.html), HOSTILE[2].replace("\x01", "\\x01")
    assert "script" not in page.tags
    assert all(text in page.text for text in (*HOSTILE[:2], shown))
    assert HOSTILE[0] in page.charts[HOSTILE[0]]
    assert shown in page.charts[shown]
    assert Page(report._repr_html_()).tags == {"iframe"}


def test_the_same_input_gives_the_same_charts():
    model = fit(X[:, :1], TIMES, 2)

    first, second = (isoboost.report(model, X[:40, :1], TIMES[:40]) for _ in range(2))

    assert first.html == second.html


@pytest.mark.parametrize("rows", [1, 2, 25])
@pytest.mark.parametrize("objective", ["binary:logistic", "reg:squarederror", "rank:ndcg"])
def test_few_rows_of_one_label_get_a_warning(rows, objective):
    qid = np.arange(240) // 5 if objective == "rank:ndcg" else None
    model = isoboost.train(
        {"objective": objective}, isoboost.DMatrix(X[:, :1], TIMES > 1, qid=qid), 2
    )

    report = isoboost.report(
        model, X[:rows, :1], np.zeros(rows), qid=None if qid is None else qid[:rows]
    )

    assert any(text.startswith("There are too few") for text in report.warnings)
    assert "nan" not in Page(report.html).text.split()


def test_a_model_without_splits_has_a_report():
    report = isoboost.report(fit(np.zeros((240, 1)), TIMES, 1), np.zeros((240, 1)), TIMES)

    assert "No feature changes the model" in report.html
    assert report.summary.startswith("The model is not clearly better")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": None}, "no labels"),
        ({"y": np.full(240, "maybe")}, "'maybe'"),
        ({"positive": "maybe"}, "must be 'no' or 'yes'"),
        ({"X": isoboost.DMatrix(X)}, "y must be set on it"),
        ({"X": X[:, :1]}, "1 features"),
        ({"weight": np.zeros(240)}, "weight of 0"),
        ({"evals_result": [1]}, "evals_result is of type list"),
        ({"model": isoboost.Booster()}, "not trained"),
        ({"model": "model.json"}, "Booster or estimator"),
        ({"model": fit(X, TIMES, 1), "y": TIMES, "positive": 1}, "does not have two classes"),
    ],
)
def test_bad_input_is_refused(change, message):
    y = np.where(TIMES > 1, "yes", "no")
    arguments = {"model": isoboost.XGBClassifier(n_estimators=1).fit(X, y), "X": X, "y": y}

    with pytest.raises(XGBoostError, match=message):
        isoboost.report(**{**arguments, **change})


def test_the_absent_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)

    with pytest.raises(ImportError, match=r"pip install isoboost\[report\]"):
        isoboost.report(fit(X, TIMES, 1), X, TIMES)
