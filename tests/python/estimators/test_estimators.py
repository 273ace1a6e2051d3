"""The scikit-learn estimators: fitting, labels, files and functions."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from isoboost.callback import EarlyStopping, TrainingCallback, TrainingCheckPoint
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import assert_same_model, learner_of, sample

pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")

from sklearn.metrics import log_loss, mean_absolute_error  # noqa: E402

from isoboost import XGBClassifier, XGBRegressor, XGBRFClassifier, XGBRFRegressor  # noqa: E402

SMALL = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
DATA = sample(rows=300)
X, Y = DATA.x, DATA.y
TWO, THREE = (sample(task, rows=300).y.astype(int) for task in ("binary", "multiclass"))


def reloaded(model, path):
    model.save_model(path)
    loaded = type(model)()
    loaded.load_model(path)
    return loaded


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_an_estimator_trains_the_model_that_train_does(device, task):
    data = sample(task, rows=300, categories=[5])
    kind = XGBRegressor if task == "regression" else XGBClassifier
    shared = {"learning_rate": 0.4, "max_bin": 16, "reg_lambda": 3, "max_depth": 3}

    model = kind(n_estimators=3, feature_types=data.types, device=device, alpha=0.5, **shared)
    model.fit(data.x, data.y, sample_weight=data.weight)

    assert_same_model(model.get_booster(), data.train(3, alpha=0.5, **shared))


@pytest.mark.parametrize(
    "classes",
    [
        np.array([-1, 1]),
        np.array([False, True]),
        np.array([1, 2, 3], np.uint8),
        np.array([2.0, 5.0, 2.0**40]),
        np.array([2**62, 2**62 + 1, 2**62 + 2]),
        np.array(['a"b', "érable", "松"]),
        np.array(["no", "yes"], object),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
    ids=lambda classes: classes.dtype.name,
)
def test_any_labels_are_predicted_and_saved(tmp_path, classes):
    numbers = TWO if len(classes) == 2 else THREE
    plain = XGBClassifier(**SMALL).fit(X, numbers, eval_set=[(X[:9], numbers[:9])], verbose=False)
    y = classes[numbers]

    model = XGBClassifier(**SMALL).fit(X, y, eval_set=[(X[:9], y[:9])], verbose=False)

    assert model.evals_result() == plain.evals_result()
    for copy in (model, reloaded(model, tmp_path / "m.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.classes_, classes, strict=True)
        assert_array_equal(copy.predict(X), classes[plain.predict(X)], strict=True)


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_labels_may_be_a_pandas_column(dtype):
    names = np.array(["high", "low", "mid"])

    model = XGBClassifier(**SMALL).fit(X, pd.Series(names[THREE], dtype=dtype))

    expected = names[XGBClassifier(**SMALL).fit(X, THREE).predict(X)]
    assert model.predict(X).tolist() == expected.tolist()


def test_xgboost_loads_a_model_with_labels_and_we_load_its_files(tmp_path):
    xgboost = import_xgboost()
    model = XGBClassifier(**SMALL).fit(X, np.array(["a", "b", "c"])[THREE])
    theirs = xgboost.XGBClassifier(n_jobs=1)

    model.save_model(tmp_path / "ours.ubj")
    theirs.load_model(tmp_path / "ours.ubj")

    assert_allclose(theirs.predict_proba(X), model.predict_proba(X), atol=1e-6)
    theirs = xgboost.XGBClassifier(**SMALL).fit(X, THREE)
    theirs.save_model(tmp_path / "theirs.json")
    model.load_model(tmp_path / "theirs.json")
    assert_array_equal(model.predict(X), theirs.predict(X))
    assert_allclose(model.feature_importances_, theirs.feature_importances_, rtol=1e-5)
    assert_array_equal(model.intercept_, theirs.intercept_)


def test_the_constructor_has_xgboosts_parameters_and_defaults():
    xgboost = import_xgboost(needs_3_4=True)
    extra = dict.fromkeys(["validation_fraction", "metric_ties", "sketch_outputs"])
    extra |= dict.fromkeys(["relevance_threshold", "skip_without_positives"])

    for name in ("XGBClassifier", "XGBRegressor", "XGBRanker"):
        expected = {**getattr(xgboost, name)(foo=1).get_params(), **extra}
        expected |= {"class_weight": None} if name == "XGBClassifier" else {}
        assert getattr(isoboost, name)(foo=1).get_params() == expected


@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
def test_softmax_gives_probabilities_too(y):
    model = XGBClassifier(objective="multi:softmax", **SMALL).fit(X, y)

    expected = XGBClassifier(objective="multi:softprob", **SMALL).fit(X, y)
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    assert_array_equal(model.predict(X), expected.predict_proba(X).argmax(1))


def test_raw_logits_are_cut_at_zero_and_give_probabilities():
    model = XGBClassifier(objective="binary:logitraw", **SMALL).fit(X, TWO)

    margins = model.predict(X, output_margin=True)
    assert ((margins > 0) & (margins < 0.5)).any()
    assert_array_equal(model.predict(X), margins > 0)
    assert_allclose(model.predict_proba(X)[:, 1], 1 / (1 + np.exp(-margins)), rtol=1e-5)


def test_each_column_of_y_is_learnt_as_if_alone(tmp_path):
    y = np.column_stack([TWO, THREE == 0, THREE == 1])

    model = reloaded(XGBClassifier(base_score=0.5, **SMALL).fit(X, y), tmp_path / "m.ubj")

    alone = [XGBClassifier(base_score=0.5, **SMALL).fit(X, column) for column in y.T]
    assert_allclose(model.predict_proba(X).T, [m.predict_proba(X)[:, 1] for m in alone], rtol=1e-5)
    assert_array_equal(model.predict(X).T, [m.predict(X) for m in alone])
    assert model.classes_.tolist() == [0, 1, 2]


def test_a_second_fit_owes_nothing_to_the_first():
    model = XGBClassifier(missing=0, validation_fraction=0.2, early_stopping_rounds=1, **SMALL)
    model.fit(pd.DataFrame(X[:, :3]), np.array(["a", "b", "c"])[THREE], verbose=False)
    assert model.get_xgb_params()["objective"] == "multi:softprob"

    model.set_params(missing=np.nan, validation_fraction=None, early_stopping_rounds=None)
    model.fit(X, TWO)

    assert_same_model(model.get_booster(), XGBClassifier(**SMALL).fit(X, TWO).get_booster())
    assert not any(hasattr(model, n) for n in ("best_score", "feature_names_in_"))
    assert model.evals_result_ is None


def test_a_failed_fit_or_load_leaves_the_model(tmp_path):
    model = XGBClassifier(**SMALL).fit(X, TWO + 5)
    before = model.predict(X)
    XGBRegressor(missing=3, **SMALL).fit(X, Y).save_model(tmp_path / "m.json")

    with pytest.raises(XGBoostError, match="label"):
        model.fit(X, THREE[:-1])
    with pytest.raises(TypeError, match="saved by a regressor"):
        model.load_model(tmp_path / "m.json")

    assert_array_equal(model.predict(X), before)
    assert np.isnan(model.missing)


def test_a_loaded_estimator_refits_its_categories_as_categories(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 60, (500, 1))
    y = rng.normal(size=60)[x[:, 0]]
    first = XGBRegressor(n_estimators=2, feature_types=["c"]).fit(x, y)
    first.save_model(tmp_path / "model.json")
    second = XGBRegressor(n_estimators=2)

    second.load_model(tmp_path / "model.json")

    assert_same_model(second.fit(x, y).get_booster(), first.get_booster())


def test_loading_leaves_no_types_that_would_misread_other_columns(tmp_path):
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 9, (200, 2)), rng.normal(size=200)
    frame = pd.DataFrame({"size": x[:, 0], "kind": pd.Categorical(x[:, 1])})
    loaded = XGBRegressor(n_estimators=2, feature_types=["c", "c"])

    for data, later in ((frame, frame[["kind", "size"]]), (x, x)):
        first = XGBRegressor(n_estimators=2).fit(data, y)
        first.save_model(tmp_path / "model.json")
        loaded.load_model(tmp_path / "model.json")

        np.testing.assert_array_equal(loaded.apply(later), first.apply(data))
        assert_same_model(loaded.fit(data, y).get_booster(), first.get_booster())

    XGBRegressor(n_estimators=2).fit(frame, y).save_model(tmp_path / "model.json")
    loaded.set_params(feature_types=["q", "c"]).load_model(tmp_path / "model.json")
    assert loaded.feature_types == ["q", "c"]


def test_a_missing_gpu_is_reported_once(monkeypatch):
    if isoboost.build_info()["gpus"]:
        pytest.skip("there is a GPU")
    monkeypatch.delenv("ISOBOOST_REQUIRE_GPU", raising=False)

    with pytest.warns(UserWarning, match="device is 'cuda'") as caught:
        XGBRegressor(device="cuda", validation_fraction=0.2, **SMALL).fit(X, Y, verbose=0).predict(
            X
        )

    assert len(caught) == 1


def test_num_class_may_name_classes_that_y_lacks():
    model = XGBClassifier(num_class=4, **SMALL).fit(X, TWO * 2)

    assert model.predict_proba(X).shape == (300, 4)
    assert set(model.predict(X)) == {0, 2}


def test_predictions_stop_at_the_best_round_until_training_goes_on(tmp_path):
    noise = np.random.default_rng(0).normal(scale=0.3, size=300)
    stopper = EarlyStopping(rounds=3, save_best=False)
    model = XGBRegressor(n_estimators=50, callbacks=[stopper], missing=0, n_jobs=1)
    model.fit(X[:200], (Y + noise)[:200], eval_set=[(X[200:], (Y + noise)[200:])], verbose=False)
    booster, best = model.get_booster(), model.best_iteration

    assert booster.num_boosted_rounds() == best + 4
    expected = booster[: best + 1].inplace_predict(X, missing=0)
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(reloaded(model, tmp_path / "m.ubj").predict(X), expected)
    assert model.apply(X).shape == (300, best + 1)

    more = XGBRegressor(n_estimators=2, missing=0, max_bin=4).fit(X, Y + 9, xgb_model=model)

    direct = isoboost.train(
        {"max_bin": 4}, isoboost.DMatrix(X, Y + 9, missing=0), 2, xgb_model=booster
    )
    assert_array_equal(more.predict(X), direct.inplace_predict(X, missing=0))
    assert model.best_iteration == best


def test_further_training_keeps_classes_that_the_new_rows_lack(tmp_path):
    y = np.array(["a", "b", "c"])[THREE]
    saver = TrainingCheckPoint(tmp_path, interval=3)
    XGBClassifier(callbacks=[saver], **SMALL).fit(X, y)

    model = XGBClassifier(**SMALL).fit(X[y != "a"], y[y != "a"], xgb_model=tmp_path / "model_3.ubj")

    assert model.classes_.tolist() == ["a", "b", "c"]
    numbers = XGBClassifier(**SMALL).fit(X, THREE).get_booster()
    matrix = isoboost.DMatrix(X[y != "a"], THREE[y != "a"])
    expected = isoboost.train({}, matrix, 4, xgb_model=numbers)
    assert_array_equal(model.predict_proba(X), expected.inplace_predict(X))


def held_rows(kind, y, **params):
    """The rows that a fit holds out. Each row's weight is its number."""
    seen = []

    def spy(y_true, y_pred, sample_weight):
        seen.append((sample_weight.astype(int) - 1, y_true))
        return 0.0

    model = kind(n_estimators=1, n_jobs=1, eval_metric=spy, **params)
    model.fit(X, y, sample_weight=np.arange(1, 301), verbose=False)
    rows, labels = seen[0]
    assert_array_equal(labels, np.float32(y[rows]))
    return model, rows


def test_the_validation_share_is_seeded_and_left_out_of_training():
    model, rows = held_rows(XGBRegressor, Y, validation_fraction=0.25, random_state=1)

    assert len(set(rows)) == 75
    assert_array_equal(held_rows(XGBRegressor, Y, validation_fraction=0.25, seed=1)[1], rows)
    assert set(held_rows(XGBRegressor, Y, validation_fraction=0.25)[1]) != set(rows)
    kept = np.setdiff1d(np.arange(300), rows)
    expected = XGBRegressor(n_estimators=1).fit(X[kept], Y[kept], sample_weight=kept + 1)
    assert_same_model(model.get_booster(), expected.get_booster())


def test_the_validation_share_is_stratified_and_takes_no_whole_class():
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2, 3], [200, 90, 9, 1]))

    rows = held_rows(XGBClassifier, y, validation_fraction=0.6)[1]

    assert np.abs(np.bincount(y[rows], minlength=4) - [120, 54, 5.4, 0]).max() < 1.01
    assert 3 not in y[rows]


def test_a_function_may_be_the_objective():
    def squared(y_true, y_pred, sample_weight):
        return sample_weight * (y_pred - y_true), sample_weight

    model = XGBRegressor(objective=squared, base_score=0, **SMALL)
    model.fit(X, Y, sample_weight=DATA.weight)

    expected = XGBRegressor(base_score=0, **SMALL).fit(X, Y, sample_weight=DATA.weight)
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-6)


def test_a_classifiers_own_objective_gets_margins_for_each_class():
    def softmax(y_true, margins):
        p = np.exp(margins) / np.exp(margins).sum(1, keepdims=True)
        g = p - np.eye(3)[y_true.astype(int)]
        return g, np.abs(g)

    model = XGBClassifier(objective=softmax, base_score=0, **SMALL).fit(X, THREE)

    expected = XGBClassifier(base_score=0, **SMALL).fit(X, THREE)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)


def test_functions_and_names_mix_as_metrics():
    model = XGBClassifier(eval_metric=[log_loss, "logloss", mean_absolute_error], **SMALL)

    model.fit(X, TWO, eval_set=[(X, TWO)], sample_weight_eval_set=[DATA.weight], verbose=False)

    scores = model.evals_result()["validation_0"]
    assert list(scores) == ["logloss", "log_loss", "mean_absolute_error"]
    assert_allclose(scores["log_loss"], scores["logloss"], rtol=1e-5)


def test_importances_are_shares_of_the_mean_gain():
    frame = pd.DataFrame(X, columns=list("abcde")).assign(constant=1.0)
    model = XGBRegressor(**SMALL).fit(frame, Y)

    gains = [[] for _ in range(6)]
    for tree in learner_of(model.get_booster())["gradient_booster"]["model"]["trees"]:
        for node in np.flatnonzero(np.array(tree["left_children"]) > 0):
            gains[tree["split_indices"][node]].append(tree["loss_changes"][node])
    means = np.array([np.mean(values or 0) for values in gains])
    assert_allclose(model.feature_importances_, means / means.sum(), rtol=1e-5)
    assert list(model.feature_names_in_) == list(frame)
    assert not XGBRegressor(**SMALL).fit(X, np.zeros(300)).feature_importances_.any()


@pytest.mark.parametrize(("kind", "y"), [(XGBRFRegressor, Y), (XGBRFClassifier, TWO)])
def test_a_forest_is_one_round_of_sampled_trees(kind, y):
    model = kind(random_state=3, **SMALL).fit(X, y)

    params = {"eta": 1, "subsample": 0.8, "colsample_bynode": 0.8, "lambda": 1e-5, "seed": 3}
    params |= {"num_parallel_tree": 4, "max_depth": 3, "objective": model.objective}
    assert_same_model(model.get_booster(), isoboost.train(params, isoboost.DMatrix(X, y), 1))


def test_a_forests_defaults_give_way_to_their_other_names():
    model = XGBRFRegressor(eta=0.5, **{"lambda": 2}, **SMALL).fit(X, Y)

    expected = XGBRFRegressor(learning_rate=0.5, reg_lambda=2, **SMALL).fit(X, Y)
    assert_same_model(model.get_booster(), expected.get_booster())
    with pytest.raises(XGBoostError, match="two names"):
        XGBRFRegressor(eta=0.5, learning_rate=0.6, **SMALL).fit(X, Y)


def test_a_callback_serves_two_fits():
    model = XGBRegressor(callbacks=[EarlyStopping(rounds=2, save_best=True)], **SMALL)

    bests = [
        model.fit(X, Y, eval_set=[(X, target)], verbose=False).best_iteration
        for target in (Y, -Y, Y)
    ]

    assert bests == [3, 0, 3]


@pytest.mark.parametrize(
    ("params", "arguments", "words"),
    [
        ({}, {"y": Y}, "continuous"),
        ({}, {"y": np.where(TWO, np.nan, 1)}, "contains nan"),
        ({}, {"y": ["a", "b", np.nan] * 100}, "none missing"),
        ({}, {"y": np.ma.masked_equal(THREE, 2)}, "masked"),
        ({}, {"y": np.full(300, 7)}, "one class"),
        ({}, {"y": np.column_stack([TWO, THREE])}, "must hold 0 and 1"),
        ({}, {"eval_set": [(X, THREE)]}, r"eval_set\[0\]\[1\] holds the label 2"),
        ({}, {"eval_set": (X, TWO)}, r"eval_set\[0\].*pair"),
        ({}, {"eval_set": [(X, TWO)], "sample_weight_eval_set": Y}, "as long as eval_set"),
        ({"num_class": 2}, {"y": THREE}, "num_class is 2"),
        ({"n_estimators": 1.5}, {}, "n_estimators"),
        ({"early_stopping_rounds": 2}, {}, "validation_fraction"),
        ({"validation_fraction": 1}, {}, "between 0 and 1"),
        ({"validation_fraction": 0.5}, {"sample_weight": np.ones(301)}, "sample_weight has shape"),
        ({"callbacks": TrainingCallback()}, {}, "a list"),
        ({"objective": lambda y, p: (y, p)}, {"sample_weight": DATA.weight}, "sample_weight"),
    ],
)
def test_a_bad_fit_is_refused(params, arguments, words):
    with pytest.raises(XGBoostError, match=words):
        XGBClassifier(**{**SMALL, **params}).fit(**{"X": X, "y": TWO, **arguments})


@pytest.mark.parametrize(
    "record",
    ["[", "[]", {"dtype": "U999999999", "labels": ["a", "b"]}, {"dtype": "U", "labels": ["a"]}],
)
def test_damaged_labels_in_a_file_are_refused(record):
    booster = XGBClassifier(**SMALL).fit(X, TWO).get_booster()
    booster.set_attr(isoboost_classes=record if isinstance(record, str) else json.dumps(record))

    with pytest.raises(XGBoostError, match="isoboost_classes is damaged"):
        XGBClassifier().load_model(booster.save_raw())


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("y", [TWO, THREE, 2 * THREE + 5], ids=["two", "three", "renamed"])
def test_gpu_arrays_go_in_and_come_out(library, y):
    module = pytest.importorskip(library)
    to_gpu = module.asarray if library == "cupy" else lambda a: module.as_tensor(a, device="cuda")
    options = {"validation_fraction": 0.2, **SMALL}
    expected = XGBClassifier(**options).fit(X, y, verbose=False)

    model = XGBClassifier(**options).fit(to_gpu(X), to_gpu(y), verbose=False)

    assert_same_model(model.get_booster(), expected.get_booster())
    for method in ("predict", "predict_proba"):
        result = getattr(model, method)(to_gpu(X))
        assert type(result) is type(to_gpu(X))
        assert result.device == to_gpu(X).device
        assert result.tolist() == getattr(expected, method)(X).tolist()
    assert model.score(to_gpu(X), to_gpu(y)) == expected.score(X, y)


def test_a_classifier_can_wrap_a_booster():
    fitted, wrapper = XGBClassifier(**SMALL).fit(X, THREE), XGBClassifier()

    wrapper._Booster, wrapper.n_classes_ = fitted.get_booster(), 3

    assert_array_equal(wrapper.predict_proba(X), fitted.predict_proba(X))
    with pytest.raises(XGBoostError, match="n_classes_ is set to 2, but the model has 3"):
        wrapper.n_classes_ = 2
