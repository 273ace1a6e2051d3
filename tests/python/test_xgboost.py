"""Each library reads the other's models, and the two share their signatures."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import isoboost
from samples import TASKS, sample

xgboost = pytest.importorskip("xgboost", reason="XGBoost is not installed")

OBJECTIVES = [*((task, {}) for task in TASKS), ("multiclass", {"objective": "multi:softmax"})]


def as_frame(data):
    """With names, and with string and integer dictionaries for the last two features."""
    frame = pd.DataFrame(data.x[:, :-2]).add_prefix("f")
    strings, numbers = np.nan_to_num(data.x[:, -2:], nan=-1).astype(int).T
    frame["tree"] = pd.Categorical.from_codes(strings, ["yew", "ash", "oak"])
    frame["zone"] = pd.Categorical.from_codes(numbers, np.arange(40)[::-1] * 10 - 50)
    return frame


@pytest.mark.parametrize("form", ["codes", "frame"])
@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize(("task", "params"), OBJECTIVES)
@pytest.mark.parametrize(
    ("writer", "reader"), [(isoboost, xgboost), (xgboost, isoboost)], ids=["ours", "theirs"]
)
def test_a_model_file_predicts_the_same(tmp_path, writer, reader, task, params, suffix, form):
    data = sample(task, 1500, categories=(3, 40))
    x, types = (as_frame(data), None) if form == "frame" else (data.x, data.types)
    options = {"feature_types": types, "enable_categorical": True}
    matrix = writer.DMatrix(x[:1000], data.y[:1000], weight=data.weight[:1000], **options)
    written = writer.train({**data.params, **params, "nthread": 1}, matrix, 5)
    written.set_attr(note="kept")
    written.save_model(tmp_path / f"model.{suffix}")

    read = reader.Booster({"nthread": 1}, model_file=tmp_path / f"model.{suffix}")

    assert (read.attr("note"), read.num_boosted_rounds()) == ("kept", 5)
    assert (read.feature_names, read.feature_types) == (matrix.feature_names, matrix.feature_types)
    for margin in (False, True):
        actual = read.predict(reader.DMatrix(x, **options), output_margin=margin)
        expected = written.predict(writer.DMatrix(x, **options), output_margin=margin)
        assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("task", TASKS)
def test_training_agrees_where_both_keep_every_value(task):
    data = sample(task)
    data.x = np.round(data.x * 4)
    params = {**data.params, "max_depth": 3, "nthread": 1}
    theirs = xgboost.train(params, xgboost.DMatrix(data.x, data.y, weight=data.weight), 1)
    # Starting from their first round spares a comparison of intercepts, which vary by release.
    start = theirs.save_raw("json")

    theirs = xgboost.train(
        params, xgboost.DMatrix(data.x, data.y, weight=data.weight), 3, xgb_model=start
    )
    ours = isoboost.train(params, data.matrix(), 3, xgb_model=start)

    assert_allclose(ours.inplace_predict(data.x), theirs.inplace_predict(data.x), atol=1e-5)


def public_functions():
    yield isoboost.train, xgboost.train
    for module in ("core", "callback"):
        for name in getattr(isoboost, module).__all__:
            ours = getattr(getattr(isoboost, module), name)
            theirs = getattr(getattr(xgboost, module), name)
            for member, function in vars(ours).items():
                if inspect.isfunction(function) and (member == "__init__" or member[0] != "_"):
                    yield function, getattr(theirs, member)


def parameters_of(function):
    parameters = inspect.signature(function).parameters.values()
    return [(p.name, p.kind, callable(p.default) or repr(p.default)) for p in parameters]


@pytest.mark.skipif(not xgboost.__version__.startswith("3.4."), reason="XGBoost is not 3.4")
def test_signatures_are_xgboosts():
    for ours, theirs in public_functions():
        shared = [p for p in parameters_of(ours) if p[0] != "device"]  # our one addition
        assert shared == parameters_of(theirs), ours.__qualname__
