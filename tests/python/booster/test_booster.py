"""Prediction options, copies, slices, attributes and files."""

import copy
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
import reference
from isoboost.core import XGBoostError
from packages import posix_only
from samples import assert_same_model, intercept_of, sample, saved, trees_of

COPIES = {
    "copy": isoboost.Booster.copy,
    "shallow": copy.copy,
    "deep": copy.deepcopy,
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
}


@pytest.mark.parametrize(
    ("task", "params", "values", "margins"),
    [
        ("regression", {}, (), ()),
        ("multiclass", {}, (3,), (3,)),
        ("multiclass", {"objective": "multi:softmax"}, (), (3,)),
    ],
)
def test_predictions_have_xgboosts_shapes(task, params, values, margins):
    data = sample(task, 50)
    model = data.train(**params)

    for kind, width in {"value": values, "margin": margins}.items():
        for strict, shape in {False: (50, *width), True: (50, *(width or (1,)))}.items():
            inplace = model.inplace_predict(data.x, predict_type=kind, strict_shape=strict)
            stored = model.predict(
                data.matrix(), output_margin=kind == "margin", strict_shape=strict
            )
            assert (inplace.shape, inplace.dtype) == (shape, np.float32)
            assert_array_equal(stored, inplace, strict=True)


@pytest.mark.parametrize(
    ("task", "link"), [("binary", reference.sigmoid), ("multiclass", reference.softmax)]
)
def test_values_are_the_link_of_the_margins(device, task, link):
    data = sample(task, 300)
    model = data.train(device=device)

    margins = model.inplace_predict(data.x, predict_type="margin").astype(np.float64)

    assert_allclose(model.inplace_predict(data.x), link(margins), rtol=1e-6)


def test_ranges_and_slices_select_rounds(device):
    data = sample("multiclass", 300)
    model = data.train(5, device=device)

    def added(booster, **options):
        return booster.inplace_predict(data.x, predict_type="margin", **options) - intercept

    intercept, rounds = intercept_of(model), [*model]
    assert [part.num_boosted_rounds() for part in rounds] == [1] * 5
    assert_same_model(model[:2], data.train(2))
    assert_array_equal(added(model, iteration_range=(1, 3)), added(model[1:3]))
    assert_array_equal(added(model, iteration_range=(2, 0)), added(model[2:]))
    assert_allclose(added(model[1:4:2]), added(rounds[1]) + added(rounds[3]), atol=1e-6)
    for index in (5, slice(2, 6)):
        with pytest.raises(IndexError, match="5 rounds"):
            model[index]


@pytest.mark.parametrize("way", COPIES)
@pytest.mark.parametrize("rounds", [0, 2])
def test_a_copy_keeps_the_parameters_and_is_independent(way, rounds):
    data = sample("multiclass", 300)
    params = {"max_depth": 2, "eval_metric": ["merror", "mlogloss"]}
    model = data.train(rounds, **params)
    before = saved(model)

    twin = COPIES[way](model)
    twin.update(data.matrix(), rounds)

    expected = data.train(rounds + 1, **params)
    assert saved(model) == before
    assert_same_model(twin, expected)
    assert twin.eval(data.matrix()) == expected.eval(data.matrix())


@pytest.mark.parametrize("way", COPIES)
def test_a_copy_keeps_what_its_user_stored_on_it(way):
    model = sample(rows=50).train(1)
    model.thresholds = [0.3]

    assert COPIES[way](model).thresholds == [0.3]
    assert copy.deepcopy(model).thresholds is not model.thresholds


def test_a_pickle_names_only_public_modules():
    content = pickle.dumps(sample(rows=20).train(1))

    assert b"isoboost.core" in content
    assert b"isoboost._" not in content


def test_attributes_and_names_are_saved():
    model = sample(rows=50, features=2).train()
    model.set_attr(kept=1.5, dropped="x", unicode="松")
    model.set_attr(dropped=None)
    model.feature_names, model.feature_types = ["a", "b"], ["q", "float"]

    loaded = isoboost.Booster(model_file=model.save_raw())

    assert loaded.attributes() == {"kept": "1.5", "unicode": "松"}
    assert (loaded.attr("kept"), loaded.attr("dropped")) == ("1.5", None)
    assert (loaded.feature_names, loaded.feature_types) == (["a", "b"], ["q", "float"])
    assert (loaded.num_features(), loaded.num_boosted_rounds()) == (2, 3)
    assert not hasattr(loaded, "best_iteration")
    assert not hasattr(loaded, "best_score")


@pytest.mark.parametrize(
    ("name", "form"), [("m.json", "json"), ("m.ubj", "ubj"), ("modèle", "ubj")]
)
def test_the_file_name_chooses_the_format(tmp_path, name, form):
    model = sample(rows=300, categories=(9,)).train()

    model.save_model(tmp_path / name)

    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_bytes() == model.save_raw(form)
    assert_same_model(isoboost.Booster(model_file=str(tmp_path / name)), model)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m.json").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)

    with pytest.raises(XGBoostError, match=r"m\.json.*No space left"):
        sample(rows=20).train().save_model(tmp_path / "m.json")

    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@posix_only
def test_saving_keeps_a_link_and_its_targets_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link.json"
    target.touch(0o600)
    link.symlink_to(target)
    model = sample(rows=20).train()

    model.save_model(link)

    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (saved(model), 0o600)


@pytest.mark.parametrize("form", ["json", "ubj"])
def test_a_truncated_model_is_refused_and_changes_nothing(form):
    model = sample(rows=50).train(1, max_depth=2)
    whole, before = model.save_raw(form).rstrip(), saved(model)

    for size in [*range(0, len(whole), 13), len(whole) - 1]:
        with pytest.raises(XGBoostError):
            model.load_model(whole[:size])

    assert saved(model) == before


def test_loading_replaces_cached_predictions(device):
    data = sample(rows=300)
    matrix, model = data.matrix(), isoboost.Booster({"device": device})
    model.update(matrix, 0)
    other = data.train(1, max_depth=1)

    model.load_model(other.save_raw())

    assert_array_equal(model.predict(matrix), other.predict(matrix))
    assert model.eval(matrix) == other.eval(matrix)


def test_parameters_take_every_form():
    data = sample(rows=300)
    model = isoboost.Booster([("max_depth", np.int64(2)), ("gamma", None)], [data.matrix()])
    model.set_param("learning_rate", np.float32(0.1))
    model.set_param({"reg_lambda": "3"})
    with pytest.raises(XGBoostError, match="alpha"):
        model.set_param({"max_depth": 5, "alpha": -1})  # sets neither

    model.update(data.matrix(), 0)

    assert_same_model(model, data.train(1, max_depth=2, eta=0.1, reg_lambda=3))


def test_rounds_may_alternate_between_matrices(device):
    data = sample(rows=600)
    halves = [data.rows(slice(300)).matrix(), data.rows(slice(300, None)).matrix()]
    model, expected = isoboost.Booster({"device": device}), None

    for index in range(4):
        model.update(halves[index % 2], index)
        expected = isoboost.train({}, halves[index % 2], 1, xgb_model=expected and saved(expected))

    assert trees_of(model) == trees_of(expected)


def test_threads_may_share_a_booster(device):
    data = sample(rows=400)
    model = data.train(device=device)

    with ThreadPoolExecutor(4) as pool:
        parts = [*pool.map(model.inplace_predict, np.split(data.x, 20))]

    assert_array_equal(np.concatenate(parts), model.inplace_predict(data.x))


def test_a_new_objective_must_suit_the_intercept():
    model = isoboost.train({}, isoboost.DMatrix([[0], [1]], [5, 6]), 1)
    with pytest.raises(ValueError, match=r"base_score is 5\.5"):
        model.set_param("objective", "binary:logistic")


def test_verbosity_0_silences_warnings(recwarn):
    isoboost.Booster({"verbosity": 0, "predictor": 3})
    assert not recwarn
    with pytest.warns(UserWarning, match="predictor"):
        isoboost.Booster({"verbosity": 1, "predictor": 3})
