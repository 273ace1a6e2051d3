"""One model, however it is computed."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import isoboost
from samples import FEW_ROWS, MANY_ROWS, TASKS, assert_same_model, integers, sample, saved

both_sizes = pytest.mark.parametrize("rows", [FEW_ROWS, MANY_ROWS])

COLUMNS = {"colsample_bytree": 0.8, "colsample_bylevel": 0.8, "colsample_bynode": 0.7}
BEST_FIRST = {"grow_policy": "lossguide", "max_leaves": 40, "max_depth": 0}
VECTORS = {"multi_strategy": "multi_output_tree"}
DEEP = {"max_depth": 13, "max_bin": 16, "min_child_weight": 0}
SHAPES = {  # the data, the parameters
    **{f"{n}-features": ({"features": n}, {}) for n in (1, 3, 13, 33, 70)},
    **{f"{n}-bins": ({}, {"max_bin": n}) for n in (2, 16, 1024)},
    "65535-bins": ({"features": 3}, {"max_bin": 65535, "max_depth": 4}),
    "33-features-1024-bins": ({"features": 33}, {"max_bin": 1024, "max_depth": 3}),
    "depth-1": ({}, {"max_depth": 1}),
    "depth-14": ({"features": 3}, {"max_depth": 14, "max_bin": 32}),
    "unlimited-depth": ({"features": 3}, {"max_depth": 0, "max_bin": 32, "min_child_weight": 8}),
    "categories": ({"categories": (3, 40)}, {}),
    "1000-categories": ({"categories": (1000,)}, {"max_depth": 4}),
    "dense-unweighted": ({"weighted": False, "gaps": False}, {}),
    "penalties": ({}, {"alpha": 2, "lambda": 0, "gamma": 5, "min_child_weight": 0}),
    "binary": ({"task": "binary"}, {"eval_metric": ["logloss", "error", "mae"]}),
    "multiclass": ({"task": "multiclass", "categories": (9,)}, {"eval_metric": "merror"}),
    "softmax": ({"task": "multiclass"}, {"objective": "multi:softmax"}),
    "sampled-rows": ({"task": "multiclass"}, {"subsample": 0.6, "max_cached_hist_node": 9}),
    "sampled-by-gradient": ({}, {"subsample": 0.3, "sampling_method": "gradient_based"}),
    "sampled-columns": ({"features": 37, "categories": (9,)}, {**COLUMNS, "max_depth": 4}),
    "forest": ({"task": "multiclass"}, {"num_parallel_tree": 2, "subsample": 0.7, **COLUMNS}),
    "constrained": (
        {"categories": (9,)},
        {"monotone_constraints": (1, 0, -1), "interaction_constraints": [[0, 2], [1, 2, 5]]},
    ),
    "best-first": ({"task": "multiclass", "categories": (9,)}, BEST_FIRST),
    "vectors": ({"task": "multiclass", "categories": (3, 40)}, VECTORS),
    "vectors-in-batches": ({"task": "multiclass"}, {**VECTORS, "max_cached_hist_node": 13}),
    "vectors-deep": ({"task": "multiclass", "features": 3}, {**VECTORS, **DEEP}),
    "vectors-sampled": ({"task": "multiclass"}, {**VECTORS, **COLUMNS, "subsample": 0.5}),
    "sketched": ({"task": "multiclass", "categories": (9,)}, {"sketch_outputs": 2, **BEST_FIRST}),
    "sketched-to-one": ({"task": "multiclass"}, {"sketch_outputs": 1, "max_delta_step": 0.4}),
}


def assert_same_run(data, params, first, second):
    """Trains under two settings, and compares models, metrics and predictions."""
    runs = []
    for setting in (first, second):
        matrix, log = data.matrix(nthread=setting.get("nthread")), {}
        evals = [(matrix, "train"), (data.rows(slice(None, None, 7)).matrix(), "part")]
        merged = {**data.params, **params, **setting}
        model = isoboost.train(merged, matrix, 2, evals=evals, evals_result=log, verbose_eval=False)
        runs.append((model, log, model.predict(matrix), model.inplace_predict(data.x)))
    (model, log, *predictions), (other_model, other_log, *other_predictions) = runs
    assert_same_model(other_model, model)
    assert other_log == log
    for other in (predictions[1], *other_predictions):
        assert_array_equal(other, predictions[0])


@pytest.mark.parametrize("params", [{}, COLUMNS, {"monotone_constraints": [1, -1] * 150}])
def test_many_features_of_few_values_give_one_model(device, params):
    data = sample(rows=500, features=300, categories=(3, 9))
    data.x[:, 20:300] = np.sign(data.x[:, 20:300])
    assert_same_run(data, params, {"nthread": 1}, {"nthread": 3, "device": device})


@both_sizes
@pytest.mark.parametrize("shape", SHAPES)
def test_thread_count_does_not_matter(shape, rows):
    options, params = SHAPES[shape]
    assert_same_run(sample(rows=rows, **options), params, {"nthread": 1}, {"nthread": 7})


@pytest.mark.gpu
@both_sizes
@pytest.mark.parametrize("shape", SHAPES)
def test_gpu_equals_cpu(shape, rows):
    options, params = SHAPES[shape]
    assert_same_run(sample(rows=rows, **options), params, {"device": "cpu"}, {"device": "cuda"})


@pytest.mark.gpu
@pytest.mark.parametrize("rows", [1, 2, 31, 32, 33, 1025, 32_767, 32_768, 140_001])
def test_gpu_equals_cpu_at_awkward_heights(rows):
    data = sample(rows=rows, features=3)
    assert_same_run(data, {"max_depth": 3}, {"device": "cpu"}, {"device": "cuda"})


def test_sums_of_the_largest_narrow_gradients_do_not_overflow(device):
    x = (np.arange(300_000) % 50 == 0)[:, None]
    matrix = isoboost.DMatrix(x, np.where(x[:, 0], 0.999, -0.999), weight=np.full(len(x), 0.999))
    params = {"base_score": 0, "eta": 1, "lambda": 0, "device": device}

    predictions = isoboost.train(params, matrix, 1).inplace_predict([[0], [1]])

    np.testing.assert_allclose(predictions, [-0.999, 0.999], atol=1e-4)


@both_sizes
@pytest.mark.parametrize("task", TASKS)
def test_row_order_does_not_matter(device, task, rows):
    data = sample(task, rows, categories=(9,))
    shuffled = data.rows(np.argsort(integers(6, rows, 2**40)))

    assert_same_model(shuffled.train(2, device=device), data.train(2))


@both_sizes
@pytest.mark.parametrize("max_bin", [16, 256, 1024])
@pytest.mark.parametrize("weighted", [False, True])
def test_binning_first_does_not_matter(device, weighted, max_bin, rows):
    data = sample(rows=rows, categories=(9,), weighted=weighted)
    params = {"max_bin": max_bin, "max_depth": 3}
    binned = data.matrix(isoboost.QuantileDMatrix, max_bin=max_bin, device=device)

    model = isoboost.train({**params, "device": device}, binned, 2)

    assert_same_model(model, data.train(2, **params))
    assert_array_equal(model.predict(binned), model.inplace_predict(data.x))


@pytest.mark.gpu
@pytest.mark.parametrize(("bins_on", "trains_on"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_bins_move_to_the_training_device(bins_on, trains_on):
    data = sample(categories=(300,))
    binned = data.matrix(isoboost.QuantileDMatrix, device=bins_on)

    assert_same_model(isoboost.train({"device": trains_on}, binned, 2), data.train(2))


@both_sizes
@pytest.mark.parametrize("task", TASKS)
def test_resuming_from_a_file_does_not_matter(device, task, rows):
    data = sample(task, rows, categories=(9,))
    params = {**data.params, "max_depth": 3, "device": device}
    start = saved(isoboost.train(params, data.matrix(), 2))

    resumed = isoboost.train(params, data.matrix(), 1, xgb_model=start)

    assert_same_model(resumed, data.train(3, max_depth=3))


@pytest.mark.gpu
def test_the_device_may_change_between_rounds():
    data = sample("binary")
    matrix, model = data.matrix(), isoboost.Booster(data.params)

    for index, device in enumerate(["cuda", "cpu", "cuda", "cuda"]):
        model.set_param("device", device)
        model.update(matrix, index)

    assert_same_model(model, data.train(4))


@pytest.mark.parametrize("cached", [1, 2, 7])
@pytest.mark.parametrize(("task", "rows"), [("multiclass", FEW_ROWS), ("regression", MANY_ROWS)])
def test_histogram_memory_does_not_matter(device, task, rows, cached):
    data = sample(task, rows, categories=(9,))

    bounded = data.train(1, max_depth=5, max_cached_hist_node=cached, device=device)

    assert_same_model(bounded, data.train(1, max_depth=5))


@pytest.mark.parametrize("cached", [2**31, 2**63, 2**64 - 1])
def test_a_cache_of_any_size_gives_the_same_model(cached):
    data = sample(rows=200)

    assert_same_model(data.train(max_cached_hist_node=cached), data.train())
