"""Packages built on XGBoost, under `isoboost run` and with a plain import.

They are slow to install, so `make test-neighbours` runs these apart from the other tests. Each
program in programs/ is written for XGBoost, checks its own results and keeps to its own folder.
"""

import os
import subprocess
import sys
from pathlib import Path

import optuna
import pytest
from optuna_integration import XGBoostPruningCallback
from sklearn import datasets

import isoboost

PROGRAMS = Path(__file__).with_name("programs")
RUN = ("-m", "isoboost", "run")
ENVIRONMENT = {
    **os.environ,
    "PYTHONPATH": os.path.dirname(isoboost.__path__[0]),
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_TRACKING_URI": "runs",
    "MPLBACKEND": "Agg",
    "OMP_NUM_THREADS": "1",
}


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("package", ["dask", "flaml", "joblib", "optuna", "shap", "skforecast"])
def test_an_unchanged_program_runs_on_isoboost(package, tmp_path):
    python(tmp_path, *RUN, PROGRAMS / f"with_{package}.py")


def test_what_mlflow_logs_is_served_in_a_fresh_process(tmp_path):
    logging = python(tmp_path, *RUN, PROGRAMS / "with_mlflow.py")

    assert "autologging" not in logging.stderr.partition("WARNING")[2]
    served = PROGRAMS / "serve_mlflow.py"
    assert python(tmp_path, served).stdout.split() == ["xgboost", "isoboost"]
    assert python(tmp_path, *RUN, served).stdout.split() == ["isoboost", "isoboost"]


@pytest.mark.parametrize("in_folds", [False, True])
def test_optunas_callback_prunes_with_a_plain_import(in_folds):
    matrix = isoboost.DMatrix(*datasets.load_diabetes(return_X_y=True))

    def attempt(trial):
        pruning = XGBoostPruningCallback(trial, "test-rmse")
        params = {"eta": [0.3, 0.001][trial.number]}
        if in_folds:
            isoboost.cv(params, matrix, 5, callbacks=[pruning])
        else:
            isoboost.train(params, matrix, 5, evals=[(matrix, "test")], callbacks=[pruning])
        return 0

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
    study.optimize(attempt, n_trials=2)

    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED"]
