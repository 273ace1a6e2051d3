"""MLflow logs parameters, scores and models by itself. serve_mlflow.py loads the models."""

import json
from pathlib import Path

import mlflow
import xgboost as xgb
from sklearn.datasets import load_wine

x, y = load_wine(return_X_y=True, as_frame=True)
mlflow.set_experiment("wine")
mlflow.xgboost.autolog()


def booster():
    matrix = xgb.DMatrix(x, y)
    model = xgb.train({"max_depth": 2}, matrix, 3, evals=[(matrix, "a")], early_stopping_rounds=2)
    return model.predict(matrix)


def classifier():
    """XGBoost's own class would predict 0, 1 and 2 from this model's file."""
    model, labels = xgb.XGBClassifier(n_estimators=3, max_depth=2), y * 10 + 5
    return model.fit(x, labels, eval_set=[(x, labels)]).predict(x)


expected = {}
for fit in booster, classifier:
    with mlflow.start_run() as run:
        predictions = fit()
    logged = mlflow.get_run(run.info.run_id)
    assert logged.data.params["max_depth"] == "2"
    assert logged.data.metrics
    (model,) = logged.outputs.model_outputs
    expected[f"models:/{model.model_id}"] = predictions.tolist()
Path("expected.json").write_text(json.dumps(expected))
