"""A release's pickles load, and new pickles name only public modules."""

import importlib
import json
import pickle
import subprocess
import sys

import pytest

import isoboost

pytest.importorskip("pandas", reason="pandas is not installed")
pytest.importorskip("sklearn", reason="scikit-learn is not installed")

import released_pickles

RELEASE = released_pickles.FOLDER / "0.1.0"
PREDICTIONS = json.loads((RELEASE / "predictions.txt").read_text())
PUBLIC_MODULES = ["callback", "collective", "core", "dask", "objective", "sklearn", "training"]


def load(name):
    if name.startswith("dask"):
        pytest.importorskip("distributed", reason="Dask is not installed")
    return pickle.loads((RELEASE / f"{name}.pkl").read_bytes())


@pytest.mark.parametrize("name", PREDICTIONS)
def test_a_released_model_predicts_what_it_did(name):
    assert released_pickles.predictions_of(load(name)) == PREDICTIONS[name]


def test_a_released_estimator_keeps_its_functions_and_callbacks_and_fits_again():
    model = load("regressor")
    rows = (released_pickles.FRAME, released_pickles.GRADES)

    assert model.objective is released_pickles.squared_error
    assert model.callbacks[0].rounds == 1
    assert model.best_iteration == 1
    model.fit(*rows, eval_set=[rows], verbose=False)
    assert len(model.evals_result()["validation_0"]["largest_error"]) == 2


def test_released_objects_of_moved_modules_load():
    assert type(load("categories")) is type(load("booster").get_categories())
    assert not load("categories").empty()
    assert isinstance(load("wrong_type"), TypeError)
    assert "not fitted" in str(load("not_fitted"))
    assert load("functions") == [isoboost.cv, isoboost.build_info, isoboost.install_as_xgboost]
    assert isinstance(load("running_bar"), isoboost.callback.ProgressBar)


def test_a_released_pickle_loads_before_the_package_is_imported(child_environment):
    program = "import pickle, sys; assert not pickle.load(sys.stdin.buffer).empty()"
    content = (RELEASE / "categories.pkl").read_bytes()

    subprocess.run(
        [sys.executable, "-c", program], input=content, env=child_environment, check=True
    )


@pytest.mark.parametrize(
    "name", [*PREDICTIONS, "categories", "wrong_type", "not_fitted", "functions"]
)
def test_a_new_pickle_names_only_public_modules(name):
    content = pickle.dumps(load(name))

    for package in (b"isoboost", b"isoboost.dask", b"isoboost.sklearn"):
        assert package + b"._" not in content


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_what_a_module_exports_pickles_under_a_public_name(name):
    if name == "dask":
        pytest.importorskip("distributed", reason="Dask is not installed")
    module = importlib.import_module(f"isoboost.{name}")

    for exported in filter(callable, (getattr(module, each) for each in module.__all__)):
        assert "._" not in exported.__module__
        assert pickle.loads(pickle.dumps(exported)) is exported
