"""A pipeline neither scores nor stops early on rows that it has not transformed."""

import numpy as np
import pytest

import isoboost
from isoboost.callback import EarlyStopping
from isoboost.core import XGBoostError

pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")

from sklearn.base import clone  # noqa: E402
from sklearn.compose import TransformedTargetRegressor, make_column_transformer  # noqa: E402
from sklearn.decomposition import PCA  # noqa: E402
from sklearn.impute import SimpleImputer  # noqa: E402
from sklearn.model_selection import GridSearchCV  # noqa: E402
from sklearn.pipeline import Pipeline  # noqa: E402
from sklearn.preprocessing import (  # noqa: E402
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OrdinalEncoder,
    StandardScaler,
)

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal([1000, 5, -30], [50, 1, 9], (400, 3)), columns=list("abc"))
Y = (FRAME["a"] - 1000) / 5 + RNG.normal(size=400) + 100
GAPS = FRAME.mask(RNG.random((400, 3)) < 0.1)
WORDS = FRAME.assign(b=RNG.choice(["x", "y", "z"], 400))
TREND = pd.DataFrame({"time": np.arange(400.0)})
REFUSAL = r"eval_set\[0\] looks like the rows before.*validation_fraction"


def regressor(**params):
    return isoboost.XGBRegressor(**{"n_estimators": 5, "early_stopping_rounds": 2, **params})


def fit(step, x, held, model=None):
    pipeline = Pipeline([("step", clone(step)), ("model", model or regressor())])
    return pipeline.fit(x[:300], Y[:300], model__eval_set=[(held, Y[300:])], model__verbose=False)


@pytest.mark.parametrize(
    ("step", "x"),
    [
        (StandardScaler(), FRAME),
        (StandardScaler(), FRAME.to_numpy()),
        (StandardScaler(), FRAME.to_numpy().tolist()),
        (StandardScaler().set_output(transform="pandas"), FRAME),
        (StandardScaler(), TREND),
        (MaxAbsScaler(), pytest.importorskip("scipy.sparse").csr_matrix(FRAME)),
        (PCA(), FRAME),
        (PCA(2), FRAME),
        (SimpleImputer(), GAPS),
        (make_column_transformer(("passthrough", ["c", "a", "b"])), FRAME),
        (make_column_transformer((StandardScaler(), ["a"]), remainder="passthrough"), FRAME),
        (make_column_transformer((OrdinalEncoder(), ["b"]), remainder="passthrough"), WORDS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_raw_rows_are_refused_and_transformed_ones_are_taken(step, x):
    with pytest.raises(XGBoostError, match=REFUSAL):
        fit(step, x, x[300:])

    done = clone(step).fit(x[:300])
    held = done.transform(x[300:])
    alone = regressor().fit(done.transform(x[:300]), Y[:300], eval_set=[(held, Y[300:])], verbose=0)
    assert fit(step, x, held)[-1].best_score == pytest.approx(alone.best_score, 1e-3)


@pytest.mark.parametrize("step", [PCA(), FunctionTransformer(np.negative)], ids=["PCA", "negated"])
@pytest.mark.parametrize("seed", range(4))
def test_the_labels_tell_where_a_step_keeps_each_distribution(step, seed):
    x = np.random.default_rng(seed).normal(size=(1200, 5))
    y = np.where(x[:, 0] + x[:, 1] > 0, "yes", "no")
    pipeline = Pipeline([("step", step), ("model", isoboost.XGBClassifier(n_estimators=1))])

    with pytest.raises(XGBoostError, match=REFUSAL):
        pipeline.fit(x[:800], y[:800], model__eval_set=[(x[800:], y[800:])])

    held = clone(step).fit(x[:800]).transform(x[800:])
    pipeline.fit(x[:800], y[:800], model__eval_set=[(held, y[800:])], model__verbose=False)


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(),
        FunctionTransformer(np.float32),
        FunctionTransformer(lambda frame: frame[["c", "a", "b"]]),
        SimpleImputer().set_output(transform="pandas"),
    ],
    ids=["same", "rounded", "reordered by name", "nothing to impute"],
)
def test_steps_that_change_nothing_need_no_transform(step):
    alone = regressor().fit(FRAME[:300], Y[:300], eval_set=[(FRAME[300:], Y[300:])], verbose=False)

    assert fit(step, FRAME, FRAME[300:])[-1].best_score == pytest.approx(alone.best_score, 1e-2)


@pytest.mark.parametrize("step", [StandardScaler(), MinMaxScaler(), PCA()], ids=repr)
@pytest.mark.parametrize(
    "column",
    [
        np.linspace(0, 1, 400),
        np.linspace(1, 3, 400),
        np.arange(400.0),
        RNG.normal(size=400).cumsum(),
    ],
    ids=["share", "years", "days", "walk"],
)
def test_transformed_rows_that_have_drifted_are_taken(step, column):
    x = column[:, None]
    done = clone(step).fit(x[:300])
    held = done.transform(x[300:])
    alone = regressor().fit(done.transform(x[:300]), Y[:300], eval_set=[(held, Y[300:])], verbose=0)

    assert fit(step, x, held)[-1].best_score == pytest.approx(alone.best_score, 1e-3)


def test_a_callback_and_a_search_within_the_pipeline_are_covered():
    stopping = regressor(early_stopping_rounds=None, callbacks=[EarlyStopping(rounds=2)])
    search = GridSearchCV(regressor(), {"max_depth": [2]}, cv=2, error_score="raise")

    for model in (stopping, search):
        with pytest.raises(XGBoostError, match=REFUSAL):
            fit(StandardScaler(), FRAME, FRAME[300:], model)


@pytest.mark.parametrize("params", [{"early_stopping_rounds": None}, {"validation_fraction": 0.2}])
def test_raw_rows_that_are_only_scored_are_refused_too(params):
    with pytest.raises(XGBoostError, match=REFUSAL):
        fit(StandardScaler(), FRAME, FRAME[300:], regressor(**params))


def test_transformed_targets_are_covered():
    model = TransformedTargetRegressor(regressor(), func=np.log, inverse_func=np.exp)

    with pytest.raises(XGBoostError, match=REFUSAL):
        model.fit(FRAME[:300], Y[:300], eval_set=[(FRAME[300:], Y[300:])])

    model.fit(FRAME[:300], Y[:300], eval_set=[(FRAME[300:], np.log(Y[300:]))], verbose=False)
    assert model.regressor_.best_iteration == 4


def test_an_index_in_another_order_is_found_behind_a_step():
    pipeline = Pipeline([("step", StandardScaler()), ("model", isoboost.XGBRegressor())])

    with pytest.raises(XGBoostError, match="y has the index of the features in another order"):
        pipeline.fit(FRAME.sort_values("a"), Y)
