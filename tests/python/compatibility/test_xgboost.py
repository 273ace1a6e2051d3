"""Each library reads the other's models, and the two share their signatures."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import isoboost
from packages import import_xgboost
from samples import TASKS, learner_of, sample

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
    import_xgboost(needs_3_5=task == "multiclass")  # earlier releases have another hessian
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


def test_num_class_alone_means_softmax():
    data = sample("multiclass", 300)
    ours, theirs = (
        library.train({"num_class": 3, "nthread": 1}, library.DMatrix(data.x, data.y), 1)
        for library in (isoboost, xgboost)
    )

    assert learner_of(ours)["objective"] == learner_of(theirs)["objective"]


MODULES = ("callback", "collective", "config", "core", "interpret", "training")
# Another transport, so other arguments.
UNLIKE = {"RabitTracker", "collective.init"}
# XGBoost's plumbing, which lacks a leading underscore.
ABSENT = {
    "DataIter": {"get_callbacks", "proxy", "reraise"},
    "QuantileDMatrix": {"ref"},
    "ExtMemQuantileDMatrix": {"ref"},
    "collective.Config": {"get_comm_config", "update_worker_args"},
}
# Keyword-only arguments that only we have.
ADDED = {"device", "group", "qid", "metric_ties", "sketch_outputs", "validation_fraction"}
ADDED |= {"class_weight", "relevance_threshold", "skip_without_positives"}
# Keyword-only arguments that XGBoost 3.5 dropped, and that programs written for us may pass.
KEPT = {"feature_weights", "fobj"}


def shared_objects():
    """(name, ours, theirs) for all that XGBoost exports, and for what both have in submodules."""
    for name in set(xgboost.__all__) - UNLIKE:
        yield name, getattr(isoboost, name), getattr(xgboost, name)
    for module in MODULES:
        ours, theirs = (getattr(library, module) for library in (isoboost, xgboost))
        for name in set(ours.__all__) & set(dir(theirs)) - set(xgboost.__all__):
            if f"{module}.{name}" not in UNLIKE:
                yield f"{module}.{name}", getattr(ours, name), getattr(theirs, name)


def public_members(cls):
    return {name for name in dir(cls) if name[0] != "_"}


def parameters_of(function):
    """The name, kind and default of each. A subclass's **kwargs stand for its base's parameters."""
    parameters = list(inspect.signature(function).parameters.values())
    if inspect.isclass(function) and issubclass(function, xgboost.XGBModel):
        for base in function.__mro__[1 : function.__mro__.index(xgboost.XGBModel) + 1]:
            parameters += inspect.signature(base.__init__).parameters.values()
        # Reversed, so that the nearest default wins. Mixins add only object's (self, *args).
        parameters = [p for p in parameters[::-1] if p.name not in ("self", "args")]
    return {p.name: (p.kind, callable(p.default) or repr(p.default)) for p in parameters}


def assert_same_signature(name, ours, theirs):
    ours, theirs = parameters_of(ours), parameters_of(theirs)
    for added in (ADDED | KEPT) & (set(ours) - set(theirs)):
        assert ours.pop(added)[0] is inspect.Parameter.KEYWORD_ONLY, name
    if name == "Booster.boost":  # fobj may stand in for these
        theirs |= {key: (theirs[key][0], "None") for key in ("grad", "hess")}
    if name.endswith("EarlyStopping"):
        theirs["save_best"] = (theirs["save_best"][0], "True")
    assert ours == theirs, name
    by_position = [
        [key for key, (kind, _) in each.items() if kind is inspect.Parameter.POSITIONAL_OR_KEYWORD]
        for each in (ours, theirs)
    ]
    assert by_position[0] == by_position[1], name
    if name in ("train", "cv", "DMatrix") or "." in name:  # their keywords work by position too
        assert list(ours) == list(theirs), name


def test_signatures_are_xgboosts():
    import_xgboost(needs_3_5=True)
    pytest.importorskip("sklearn")
    compared = set()
    for name, ours, theirs in shared_objects():
        if inspect.isfunction(theirs) or inspect.isfunction(getattr(theirs, "__init__", None)):
            assert_same_signature(name, ours, theirs)
            compared.add(name)
        if inspect.isclass(theirs):
            assert public_members(theirs) - public_members(ours) == ABSENT.get(name, set()), name
            for member in public_members(theirs) & public_members(ours):
                if inspect.isfunction(function := getattr(theirs, member)):
                    assert_same_signature(f"{name}.{member}", getattr(ours, member), function)
                    compared.add(f"{name}.{member}")

    assert compared >= {"cv", "XGBRFRegressor", "XGBRanker.fit", "callback.EarlyStopping"}
