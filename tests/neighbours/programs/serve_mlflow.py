"""Predicts with what with_mlflow.py logged, and prints the libraries that did so."""

import json
from pathlib import Path

import mlflow
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

x, _ = load_wine(return_X_y=True, as_frame=True)
for uri, expected in json.loads(Path("expected.json").read_text()).items():
    model = mlflow.pyfunc.load_model(uri)
    assert_allclose(model.predict(x), expected, atol=1e-6)
    print(model.get_raw_model().predict.__module__.partition(".")[0])
