"""Optuna prunes a trial that learns too slowly."""

import optuna
import xgboost as xgb
from optuna_integration import XGBoostPruningCallback
from sklearn.datasets import load_diabetes

x, y = load_diabetes(return_X_y=True)


def attempt(trial):
    pruning = XGBoostPruningCallback(trial, "validation_0-rmse")
    rate = [0.3, 0.001][trial.number]
    model = xgb.XGBRegressor(n_estimators=5, learning_rate=rate, callbacks=[pruning])
    model.fit(x, y, eval_set=[(x, y)])
    assert b"isoboost" in model.get_booster().save_raw()
    return -model.score(x, y)


study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
study.optimize(attempt, n_trials=2)
assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED"]
