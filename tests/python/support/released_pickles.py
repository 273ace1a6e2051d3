"""Pickles that a release wrote, in fixtures/pickles, and the rows and functions they were fit with.

Run this file with a release on the path to record its pickles. They hold no NumPy, pandas or
scikit-learn objects, so they load under any version of those.
"""

import io
import json
import pickle

import numpy as np
import pandas as pd

import isoboost
import locations

FOLDER = locations.FIXTURES / "pickles"
ROWS = np.arange(48)
FRAME = pd.DataFrame(
    {
        "size": ROWS * 7 % 11 / 4,
        "town": pd.Categorical.from_codes(ROWS % 3, ["Bern", "Köln", "Pau"]),
    }
)
GRADES = (ROWS * 7 % 11 > 5).astype(int) + (ROWS % 3 == 1)
WORDS = np.array(["low", "middle", "high"])[GRADES]
SMALL = {"n_estimators": 2, "max_depth": 2, "enable_categorical": True}


def squared_error(labels, margins):
    return margins - labels, np.ones_like(margins)


def largest_error(labels, predictions):
    return float(np.abs(labels - predictions).max())


def predictions_of(model):
    if isinstance(model, isoboost.Booster):
        return model.inplace_predict(FRAME).tolist()
    if type(model).__name__.startswith("Dask"):  # its own predict needs a cluster
        return predictions_of(model.get_booster())
    return model.predict(FRAME).tolist()


class Terminal(io.StringIO):
    def isatty(self):
        return True


def _error_of(function, *arguments):
    try:
        function(*arguments)
    except isoboost.core.XGBoostError as error:
        return error


def _models():
    callbacks = [
        isoboost.callback.EarlyStopping(rounds=1),
        isoboost.callback.LearningRateScheduler([0.5, 0.25]),
    ]
    classifier = isoboost.XGBClassifier(**SMALL, early_stopping_rounds=1)
    regressor = isoboost.XGBRegressor(
        **SMALL, objective=squared_error, eval_metric=largest_error, callbacks=callbacks
    )
    matrix = isoboost.DMatrix(FRAME, GRADES, enable_categorical=True)
    return {
        "booster": isoboost.train({"max_depth": 2}, matrix, 2),
        "classifier": classifier.fit(FRAME, WORDS, eval_set=[(FRAME, WORDS)], verbose=False),
        "regressor": regressor.fit(FRAME, GRADES, eval_set=[(FRAME, GRADES)], verbose=False),
        "ranker": isoboost.XGBRanker(**SMALL).fit(FRAME, GRADES, qid=ROWS // 8),
        "forest_classifier": isoboost.XGBRFClassifier(**SMALL).fit(FRAME, GRADES > 0),
        "forest_regressor": isoboost.XGBRFRegressor(**SMALL).fit(FRAME, GRADES),
    }


def _dask_regressor():
    import dask.dataframe
    from distributed import Client, LocalCluster

    from isoboost.dask import DaskXGBRegressor

    loopback = {
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    rows = dask.dataframe.from_pandas(FRAME.assign(grade=GRADES), 2)
    with LocalCluster(n_workers=1, processes=False, **loopback) as cluster, Client(cluster):
        return DaskXGBRegressor(**SMALL).fit(rows[["size", "town"]], rows["grade"])


def _others(booster):
    """What is no model, and names a private module in a pickle of 0.1.0."""
    bar = isoboost.callback.ProgressBar(2, stream=Terminal())
    bar.before_training(booster)
    return {
        "categories": booster.get_categories(),
        "wrong_type": _error_of(isoboost.train, {}, "no matrix"),
        "not_fitted": _error_of(isoboost.XGBRegressor().predict, FRAME),
        "functions": [isoboost.cv, isoboost.build_info, isoboost.install_as_xgboost],
        "running_bar": bar,
    }


def _write(folder, objects):
    for name, value in objects.items():
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(value, protocol=4))


def record():
    folder = FOLDER / isoboost.__version__
    folder.mkdir(parents=True, exist_ok=True)
    models = _models()
    # Before Dask is imported, since it makes exceptions pickle their tracebacks.
    _write(folder, _others(models["booster"]))
    models["dask_regressor"] = _dask_regressor()
    _write(folder, models)
    predictions = {name: predictions_of(model) for name, model in models.items()}
    (folder / "predictions.txt").write_text(json.dumps(predictions) + "\n")


if __name__ == "__main__":
    import released_pickles  # so that the pickles name this module, and not __main__

    released_pickles.record()
