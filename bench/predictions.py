"""Workloads that time predictions and explanations of trees of depth 8 on 50 features."""

from dataclasses import dataclass

import numpy as np

from fits import COMMON_PARAMS, rmse
from synthetic import features_and_signal

FEATURES, TRAINING_ROWS, ROWS = 50, 50_000, 2_000_000
SINGLE_ROWS = 2_000


def all_rows(library, machine, model, x):
    return lambda: model.inplace_predict(x)


def row_by_row(library, machine, model, x):
    """On one thread of the CPU, whatever the device."""
    model.set_param({"device": "cpu", "nthread": 1})
    rows = np.split(machine.to_host(x[:SINGLE_ROWS]), SINGLE_ROWS)
    return lambda: np.concatenate([model.inplace_predict(row) for row in rows])


def contributions(library, machine, model, x):
    rows = int(machine.scale * (50_000 if machine.device == "cuda" else 10_000))
    matrix = library.DMatrix(x[: max(rows, 500)])
    return lambda: model.predict(matrix, pred_contribs=True).sum(axis=1)


@dataclass(frozen=True)
class Prediction:
    rounds: int
    prepare: object  # gives the work to time, which predicts the first rows

    def measure(self, library, machine):
        """Seconds for the work, and the loss of its predictions."""
        x, y = features_and_signal(machine, max(machine.scaled(ROWS), TRAINING_ROWS), FEATURES)
        matrix = library.QuantileDMatrix(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
        params = {**COMMON_PARAMS, "max_depth": 8, "device": machine.device}
        work = self.prepare(library, machine, library.train(params, matrix, self.rounds), x)
        work()
        seconds, predictions = machine.median_seconds(work)
        labels = machine.to_host(y[: len(predictions)])
        return seconds, float(rmse(labels, machine.to_host(predictions)))


PREDICTIONS = {
    "predict": Prediction(500, all_rows),
    "predict-row": Prediction(500, row_by_row),
    "shap": Prediction(100, contributions),
}
