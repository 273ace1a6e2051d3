"""Results that must not move: with these, a machine without a GPU notices new arithmetic."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

import isoboost
from samples import FEW_ROWS, MANY_ROWS, judged, sample, saved

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1.json"
METRICS = {
    "regression": ["rmse", "mae"],
    "binary": ["logloss", "error"],
    "multiclass": ["mlogloss", "merror"],
}

# Model, predictions and metrics. Change these only with a deliberate change to the arithmetic.
DIGESTS = {
    ("regression", FEW_ROWS): "f8945c0e3602 312b465e21e1 1888fbc87441",
    ("regression", MANY_ROWS): "66a3e4b5d206 19a01ed03dd3 22eb842fe8ee",
    ("binary", FEW_ROWS): "e546d5ccb09c 3387eefbe2ad 8376bcde3824",
    ("binary", MANY_ROWS): "315f9ddc7edc 06b1666f5b97 cf46052d5688",
    ("multiclass", FEW_ROWS): "d328d9d3707a d4942db63cd1 fb22c84150e4",
    ("multiclass", MANY_ROWS): "06c7e3b49b2a 5edc8325888f fb33e568f150",
}
# Models, by objective, pair method and debiasing.
RANKING_DIGESTS = {
    ("rank:ndcg", "topk", False): "c66bdd53b26c",
    ("rank:map", "mean", False): "c84d5b0ff3e2",
    ("rank:pairwise", "topk", True): "e2ac8b0496bf",
}


def digest(content):
    return hashlib.sha256(content).hexdigest()[:12]


def digests_of(task, rows, device):
    data = sample(task, rows, features=7, categories=(3, 40))
    params = {**data.params, "eval_metric": METRICS[task], "max_depth": 4, "device": device}
    matrix, log = data.matrix(), {}
    model = isoboost.train(
        params, matrix, 4, evals=[(matrix, "train")], evals_result=log, verbose_eval=False
    )
    predictions = model.inplace_predict(data.x).astype("<f4").tobytes()
    return " ".join(map(digest, (saved(model), predictions, repr(log).encode())))


@pytest.mark.parametrize(("task", "rows"), DIGESTS)
def test_results_have_their_pinned_digests(device, task, rows):
    assert digests_of(task, rows, device) == DIGESTS[task, rows]


@pytest.mark.parametrize(("objective", "method", "unbiased"), RANKING_DIGESTS)
def test_ranking_models_have_their_pinned_digests(device, objective, method, unbiased):
    params = {"lambdarank_pair_method": method, "lambdarank_unbiased": unbiased, "max_depth": 4}
    matrix = isoboost.DMatrix(**judged(objective))

    model = isoboost.train({**params, "objective": objective, "device": device}, matrix, 4)

    assert digest(saved(model)) == RANKING_DIGESTS[objective, method, unbiased]


def test_a_file_of_format_1_still_loads_and_predicts(device):
    """Never regenerate this file: it stands for those that users have saved."""
    model = isoboost.Booster({"device": device}, model_file=FORMAT_1)
    rows = [[-1.5, 0], [-1.5, 1], [0.25, 2], [1.5, 3], [np.nan, 4], [1.5, np.nan]]
    by_xgboost = [0.2761688, 0.4577904, 0.4700675, 0.7243555, 0.5550247, 0.7243555]
    copies = 1000  # a few rows would stay on the host

    predictions = model.inplace_predict(np.tile(rows, (copies, 1)))

    assert (model.feature_names, model.feature_types) == (["size", "tree"], ["float", "c"])
    assert model.attributes() == {"note": "kept"}
    np.testing.assert_allclose(predictions, by_xgboost * copies, atol=1e-6)
