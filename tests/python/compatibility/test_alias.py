"""install_as_xgboost, in other interpreters, since this one may have XGBoost itself."""

import importlib
import importlib.util
import pickle
import subprocess
import sys

import pytest

import isoboost
import locations
from packages import import_xgboost
from samples import sample

NAMES = """
import importlib, importlib.util, inspect, sys
sys.modules["sklearn"] = None
import isoboost

isoboost.install_as_xgboost()
isoboost.install_as_xgboost()
import xgboost
import xgboost.sklearn
from xgboost.callback import EarlyStopping
from xgboost.core import Booster, XGBoostError

inspect.getmodule(inspect.currentframe())  # asks every module for its file
assert not {"scipy", "pandas", "matplotlib", "dask"} & set(sys.modules)
assert (Booster, EarlyStopping) == (isoboost.Booster, isoboost.callback.EarlyStopping)
assert [int(part) for part in xgboost.__version__.split(".")][:2] == [3, 5]
assert isoboost.__version__ == isoboost._base.library.VERSION
assert importlib.util.find_spec("xgboost") and not importlib.util.find_spec("xgboost._c_api")

for name in "callback collective compat config core data interpret libpath objective plotting \\
             sklearn tracker training".split():
    alias, ours = sys.modules["xgboost." + name], importlib.import_module("isoboost." + name)
    assert getattr(xgboost, name) is alias is ours
assert importlib.reload(xgboost).Booster is isoboost.Booster
from xgboost import *
try:
    XGBClassifier()
except ImportError as error:
    print(error)
try:
    import xgboost.spark
except ImportError as error:
    print(error)
"""

CONVERTERS = """
import pickle, sys
import numpy as np
import isoboost

isoboost.install_as_xgboost()
import onnxmltools, onnxruntime, treelite, xgboost
from onnxmltools.convert.common.data_types import FloatTensorType

with open(sys.argv[1], "rb") as file:
    x, y, pickled, expected = pickle.load(file)
assert type(pickled) is isoboost.XGBClassifier
np.testing.assert_allclose(pickled.predict_proba(x), expected, atol=1e-6)
assert pickled.fit(x, y).n_classes_ == 3

options = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
for model in (
    xgboost.XGBRegressor(**options).fit(x, y),
    xgboost.XGBClassifier(**options).fit(x, y // 2),
    xgboost.XGBClassifier(**options).fit(x, np.array(["a", "b", "c"])[y]),
):
    classifies = hasattr(model, "predict_proba")
    expected = model.predict_proba(x) if classifies else model.predict(x)[:, None]

    forest = treelite.frontend.from_xgboost(model.get_booster())
    got = treelite.gtil.predict(forest, x, nthread=1)[:, 0]
    np.testing.assert_allclose(got, expected[:, -got.shape[1] :], atol=1e-5)

    graph = onnxmltools.convert_xgboost(model, initial_types=[("x", FloatTensorType([None, 5]))])
    outputs = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(outputs[-1], expected, atol=1e-5)
    assert not classifies or outputs[0].tolist() == model.predict(x).tolist()
"""

CALLBACKS = """
import pickle, sys
import isoboost

isoboost.install_as_xgboost()
with open(sys.argv[1], "rb") as file:
    x, y, model = pickle.load(file)
assert model.get_booster().threshold == 0.3
model.fit(x, y, eval_set=[(x, y)], verbose=False)
"""

SAVED_PICKLE = """
import pickle, sys
import pandas as pd
import isoboost

isoboost.install_as_xgboost()
with open(sys.argv[1], "rb") as file:
    model = pickle.load(file)
assert type(model) is isoboost.XGBRegressor
frame = pd.DataFrame({"town": pd.Categorical(["東京", "Łódź", "Kyiv", "Köln"])})
print(*model.predict(frame))
try:
    model.evals_result()
except ValueError as error:
    print(error)
print(*model.fit(frame, [3, 2, 1, 0]).predict(frame))
"""

SAVING = """
import pickle, sys
from unittest import mock
import cloudpickle, numpy as np
import isoboost

isoboost.install_as_xgboost()
import xgboost as xgb

x = np.arange(40.0).reshape(20, 2)
with mock.patch("xgboost.sklearn.train", wraps=xgb.train) as train:
    model = xgb.XGBRegressor(n_estimators=2, n_jobs=1).fit(x, x[:, 0])
assert train.call_count == 1
assert {"train", "XGBClassifier", "DMatrix"} <= set(vars(xgb))
assert pickle.loads(pickle.dumps(xgb)) is xgb
assert str(type(model)) == "<class 'xgboost.sklearn.XGBRegressor'>"
assert type(model).__module__ + "." + "XGBRegressor" == "isoboost.sklearn.XGBRegressor"  # in MLflow
assert xgb.Booster.__module__ == xgb.DMatrix.__module__ == "xgboost.core"

class Subclass(xgb.XGBRegressor):
    pass

def uses_modules():
    return xgb.Booster, xgb.callback.EarlyStopping

model.callbacks = [xgb.callback.EarlyStopping(rounds=1)]
models = [pickle.dumps(model, protocol) for protocol in range(6)]
with open(sys.argv[1], "wb") as file:
    cloudpickle.dump((x, model.predict(x), models, xgb.Booster, Subclass, uses_modules), file)
"""

LOADING = """
import pickle, sys

with open(sys.argv[1], "rb") as file:
    x, expected, models, booster, subclass, uses_modules = pickle.load(file)
import isoboost

assert all((pickle.loads(model).predict(x) == expected).all() for model in models)
assert booster is isoboost.Booster and issubclass(subclass, isoboost.XGBRegressor)
assert uses_modules() == (isoboost.Booster, isoboost.callback.EarlyStopping)
assert "xgboost" not in sys.modules and booster.__module__ == "isoboost.core"
"""

CHILDREN = """
import multiprocessing, subprocess, sys
import joblib, numpy as np

def fit():
    import xgboost
    x = np.arange(40.0).reshape(20, 2)
    return bytes(xgboost.train({"nthread": 1}, xgboost.DMatrix(x, x[:, 0]), 2).save_raw())

THREADS = '''
from concurrent.futures import ThreadPoolExecutor
def version(_):
    import xgboost
    return xgboost.install_as_xgboost and xgboost.__version__
assert set(ThreadPoolExecutor(4).map(version, range(4))) == {"3.5.0"}
'''
OWN_NAME = "import isoboost; assert isoboost.Booster.__module__ == 'xgboost.core'"
SUBMODULE = "from xgboost.callback import ProgressBar"

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(fit) == fit() and b"isoboost" in fit()
    assert joblib.Parallel(2)([joblib.delayed(fit)()]) == [fit()]
    quickly = "import sys; sys.modules['sklearn'] = None\\n"
    for code in THREADS, OWN_NAME, SUBMODULE:
        subprocess.run([sys.executable, "-c", quickly + code], check=True)
"""


def run(environment, code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_xgboosts_modules_give_our_objects_and_need_no_other_package(child_environment):
    without_sklearn, spark = run(child_environment, NAMES).splitlines()

    assert "pip install scikit-learn" in without_sklearn
    assert "not implemented" in spark


def test_what_is_pickled_under_the_alias_loads_without_it(child_environment, tmp_path):
    for package in ("cloudpickle", "sklearn"):
        pytest.importorskip(package)

    run(child_environment, SAVING, tmp_path / "saved")
    run(child_environment, LOADING, tmp_path / "saved")


def test_the_children_of_isoboost_run_have_the_alias(child_environment, tmp_path):
    pytest.importorskip("joblib")
    (tmp_path / "program.py").write_text(CHILDREN)
    command = [sys.executable, "-m", "isoboost", "run", tmp_path / "program.py"]

    subprocess.run(command, env=child_environment, check=True, timeout=300)


def test_treelite_onnx_and_xgboosts_pickles_work_through_the_alias(child_environment, tmp_path):
    for package in ("onnxmltools", "onnxruntime", "treelite"):
        if importlib.util.find_spec(package) is None:
            pytest.skip(f"{package} is not installed")
    data = sample("multiclass", rows=200)
    x, y = data.x, data.y.astype(int)
    theirs = import_xgboost().XGBClassifier(n_estimators=2, n_jobs=1).fit(x, y)
    (tmp_path / "theirs").write_bytes(pickle.dumps((x, y, theirs, theirs.predict_proba(x))))

    run(child_environment, CONVERTERS, tmp_path / "theirs")


def test_xgboosts_pickles_keep_their_callbacks_and_attributes(child_environment, tmp_path):
    pytest.importorskip("sklearn")
    xgboost, data = import_xgboost(), sample(rows=200)
    model = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(data.x, data.y)
    model.get_booster().threshold = 0.3
    model.callbacks = [
        xgboost.callback.EarlyStopping(rounds=5),
        xgboost.callback.EvaluationMonitor(period=2),
        xgboost.callback.LearningRateScheduler(float),
        xgboost.callback.TrainingCheckPoint(tmp_path, interval=2),
    ]
    (tmp_path / "theirs").write_bytes(pickle.dumps((data.x, data.y, model)))

    lines = run(child_environment, CALLBACKS, tmp_path / "theirs").splitlines()

    assert [line.split()[0] for line in lines] == ["[0]", "[2]"]
    assert isoboost.Booster(model_file=tmp_path / "model_2.ubj").num_boosted_rounds() == 3


def test_a_pickle_of_xgboost_3_5_predicts_and_fits(child_environment):
    pytest.importorskip("sklearn")
    path = locations.FIXTURES / "xgboost" / "3.5" / "towns_scripts.pkl"

    loaded, scores, refitted = run(child_environment, SAVED_PICKLE, path).splitlines()

    assert list(map(float, loaded.split())) == pytest.approx([0, 1, 2, 3], abs=1e-6)
    assert scores.startswith("There are no scores")
    assert list(map(float, refitted.split())) == pytest.approx([3, 2, 1, 0], abs=1e-6)


def test_xgboost_itself_is_not_displaced():
    xgboost = import_xgboost()

    with pytest.raises(ValueError, match="already imported"):
        isoboost.install_as_xgboost()

    assert sys.modules["xgboost"] is xgboost


def test_every_public_name_of_xgboosts_exists():
    assert not set(import_xgboost().__all__) - set(dir(isoboost))


def test_what_is_not_implemented_says_so():
    with pytest.raises(ValueError, match="not implemented"):
        isoboost.RabitTracker(n_workers=2, host_ip=None)
    with pytest.raises(ImportError, match="not implemented"):
        importlib.import_module("isoboost.spark")
