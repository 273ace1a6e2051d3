"""Training runs whose model, predictions and metrics are pinned in fixtures/digests.json.

Run this file to record them, but only after a deliberate change to the arithmetic or the file.
"""

import hashlib
import json
from functools import partial

import numpy as np
from scipy import sparse

import isoboost
import locations
from objective_cases import CASES
from samples import FEW_ROWS, MANY_ROWS, integers, judged, sample, saved

FIXTURE = locations.FIXTURES / "digests.json"
SIZES = (FEW_ROWS, MANY_ROWS)
METRICS = {
    "regression": ["rmse", "mae"],
    "binary": ["logloss", "error"],
    "multiclass": ["mlogloss", "merror"],
}
RANK_METRICS = ["ndcg@5", "ndcg", "auc"]
VECTORS = {"multi_strategy": "multi_output_tree"}
COLUMNS = {"colsample_bytree": 0.9, "colsample_bylevel": 0.8, "colsample_bynode": 0.7}
OPTIONS = {  # the task, the parameters
    "areas": ("binary", {"eval_metric": ["auc", "aucpr"]}),
    "sampled-rows": ("binary", {"subsample": 0.6}),
    "sampled-by-gradient": ("binary", {"subsample": 0.3, "sampling_method": "gradient_based"}),
    "sampled-columns": ("regression", COLUMNS),
    "forest": ("multiclass", {"num_parallel_tree": 2, "subsample": 0.7, **COLUMNS}),
    "dropout": ("regression", {"rate_drop": 0.5}),
    "dropout-weighted": (
        "multiclass",
        {"one_drop": 1, "sample_type": "weighted", "normalize_type": "forest"},
    ),
    "best-first": ("regression", {"grow_policy": "lossguide", "max_leaves": 11, "max_depth": 0}),
    "penalties": ("regression", {"alpha": 2, "gamma": 5, "max_delta_step": 0.7}),
    "constrained": (
        "regression",
        {"monotone_constraints": (1, 0, -1), "interaction_constraints": [[0, 3], [3, 6, 8]]},
    ),
    "one-against-rest": ("regression", {"max_cat_to_onehot": 100}),
    "partitions": ("binary", {"max_cat_to_onehot": 1, "max_cat_threshold": 8}),
    "vectors": ("multiclass", VECTORS),
    "vectors-partitions": ("multiclass", {**VECTORS, "max_cat_to_onehot": 4, "subsample": 0.8}),
    "sketched": ("multiclass", {"sketch_outputs": 2}),
}


# Each of these gives a matrix's arguments and the parameters.


def table_run(task, rows, params=()):
    data = sample(task, rows, features=7, categories=(3, 40))
    fields = {"data": data.x, "label": data.y, "weight": data.weight, "feature_types": data.types}
    return fields, {**data.params, "eval_metric": METRICS[task], **dict(params)}


def sparse_run(rows):
    fields, params = table_run("binary", rows)
    x = np.tile(fields["data"][:, :7], 4)
    kept = (integers(7, x.shape, 10) == 0) & ~np.isnan(x)
    table = sparse.csr_matrix((x[kept], np.nonzero(kept)), x.shape)
    return {**fields, "data": table, "feature_types": None}, params


def ranking_run(objective, method, unbiased):
    pairs = {"lambdarank_pair_method": method, "lambdarank_unbiased": unbiased}
    return judged(objective), {"objective": objective, "eval_metric": RANK_METRICS, **pairs}


def objective_run(case):
    return case.arguments(), case.params


RUNS = {
    **{f"{task}-{rows}": partial(table_run, task, rows) for task in METRICS for rows in SIZES},
    **{
        f"{name}-{rows}": partial(table_run, task, rows, params)
        for name, (task, params) in OPTIONS.items()
        for rows in SIZES
    },
    **{f"sparse-{rows}": partial(sparse_run, rows) for rows in SIZES},
    **{f"objective-{name}": partial(objective_run, case) for name, case in CASES.items()},
    "ranking-ndcg": partial(ranking_run, "rank:ndcg", "topk", False),
    "ranking-drawn": partial(ranking_run, "rank:map", "mean", False),
    "ranking-unbiased": partial(ranking_run, "rank:pairwise", "topk", True),
}


def digest(content):
    return hashlib.sha256(content).hexdigest()[:12]


def digests_of(name, device):
    fields, params = RUNS[name]()
    matrix, log = isoboost.DMatrix(**fields), {}
    watch = {"evals": [(matrix, "train")], "evals_result": log, "verbose_eval": False}
    model = isoboost.train({"max_depth": 4, **params, "device": device}, matrix, 4, **watch)
    predictions = model.inplace_predict(fields["data"]).astype("<f4").tobytes()
    return " ".join(map(digest, (saved(model), predictions, repr(log).encode())))


def recorded_digests():
    return json.loads(FIXTURE.read_text())


if __name__ == "__main__":
    digests = {name: digests_of(name, "cpu") for name in RUNS}
    FIXTURE.write_text(json.dumps(digests, indent=1) + "\n")
