"""Random combinations of options give one model, however the work is laid out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from samples import MANY_ROWS, assert_same_model, sample, saved

TASKS = [
    ("regression", {}),
    ("binary", {}),
    ("multiclass", {}),
    ("regression", {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.5, 0.9]}),
]
OPTIONS = {
    "subsample": [0.5],
    "sampling_method": ["gradient_based"],
    "colsample_bylevel": [0.7],
    "colsample_bynode": [0.6],
    "grow_policy": ["lossguide"],
    "max_leaves": [3, 12],
    "max_depth": [0, 2],
    "max_delta_step": [0.3],
    "num_parallel_tree": [2],
    "rate_drop": [0.5],
    "multi_strategy": ["multi_output_tree"],
    "sketch_outputs": [1, 2],
    "monotone_constraints": [(1, -1), (-1, 0, 1)],
    "interaction_constraints": [[[0, 1, 5], [2, 4, 6]]],
}


@pytest.mark.parametrize("seed", range(24))
def test_a_combination_gives_one_model(device, seed):
    random = np.random.default_rng(seed)
    task, loss = TASKS[seed % len(TASKS)]
    rows = MANY_ROWS if seed < len(TASKS) else 300
    data = sample(task, rows, categories=(3, 9))
    data.weight[::7] = 0
    params = {**data.params, **loss, "seed": seed, "max_depth": 4, "min_child_weight": rows / 300}
    for name, values in OPTIONS.items():
        if random.random() < 0.4:
            params[name] = values[random.integers(len(values))]
    if task == "multiclass":
        params.pop("monotone_constraints", None)
    if "monotone_constraints" in params:
        params.update(multi_strategy="one_output_per_tree", sketch_outputs=0)
    matrix = data.matrix()
    expected = isoboost.train(params, matrix, 3)

    cramped = {**params, "device": device, "max_cached_hist_node": 5}
    start = isoboost.train(cramped, data.matrix(isoboost.QuantileDMatrix), 1)
    resumed = isoboost.Booster({**params, "device": device}, model_file=saved(start))
    for index in (1, 2):
        resumed.update(matrix, index)
    sharded = isoboost.train({**params, "device": f"{device}:0,0,0"}, data.matrix(), 3)

    assert_same_model(resumed, expected)
    assert_same_model(sharded, expected)
    margins = expected.inplace_predict(data.x, predict_type="margin")
    assert_array_equal(resumed.predict(matrix, output_margin=True), margins)
    parts = resumed.predict(matrix.slice(range(20)), pred_contribs=True)
    assert_allclose(parts.sum(axis=-1), margins[:20], atol=1e-5)
