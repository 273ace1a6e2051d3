"""What missing values and rows of weight zero do to the cuts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost as xgb
from packages import on
from samples_in_batches import Batches, split

FORMS = ["floats", "bins", "strided", "batches", "sparse"]


def matrix_in(form, device, x, max_bin, **fields):
    if form == "floats":
        return xgb.DMatrix(on(device, x), **fields)
    if form == "batches":
        data, fields = Batches(split([0, 3, 20, len(x)], device, data=x, **fields)), {}
    elif form == "sparse":
        present = ~np.isnan(x)
        shape = (len(x), 8 * x.shape[1])
        data = pytest.importorskip("scipy.sparse").csr_matrix(
            (x[present], np.nonzero(present)), shape
        )
    else:
        data = on(device, x.repeat(2, 1))[:, ::2] if form == "strided" else on(device, x)
    return xgb.QuantileDMatrix(data, max_bin=max_bin, device=device, **fields)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("bins", "repeats"), [(2, 20), (256, 3), (256, 300)])
def test_missing_values_cost_a_feature_none_of_its_values(device, form, bins, repeats):
    x = np.tile(np.float32([*range(bins), np.nan]), repeats)[:, None]
    y = np.nan_to_num(x[:, 0], nan=-9)
    matrix = matrix_in(form, device, x, bins, label=y)
    params = {"max_bin": bins, "eta": 1, "lambda": 0, "max_depth": 10, "device": device}
    assert_allclose(xgb.train(params, matrix, 2).predict(matrix), y, atol=0.01)
    offsets, bounds = matrix.get_quantile_cut()
    assert_array_equal(bounds[1 : int(offsets[1]) - 1], np.arange(1, bins))


def test_a_feature_with_more_values_leaves_a_bin_for_the_missing_ones():
    x = np.float32([*range(257), np.nan])[:, None]
    assert len(xgb.QuantileDMatrix(x).get_quantile_cut()[1]) == 255 + 1


def trees(matrix, device, **params):
    return xgb.train({"max_bin": 16, "device": device, **params}, matrix, 3).get_dump()


@pytest.mark.parametrize("form", FORMS)
def test_rows_of_weight_zero_give_the_trees_of_the_other_rows(device, form):
    rng = np.random.default_rng(5)
    x = np.float32([rng.normal(size=600), rng.integers(0, 12, 600) * 2, rng.random(600)]).T.copy()
    y, weight = x.sum(1), np.float32(rng.integers(0, 3, 600))
    weight[:3] = 0  # a whole batch
    kept = weight > 0
    x[~kept] += [-9, 1, np.nan]
    dropped = matrix_in(form, device, x[kept], 16, label=y[kept], weight=weight[kept])
    weighted = matrix_in(form, device, x, 16, label=y, weight=weight)
    assert trees(weighted, device) == trees(dropped, device)
    assert_array_equal(weighted.get_quantile_cut()[1], dropped.get_quantile_cut()[1])


@pytest.mark.parametrize("kind", [xgb.DMatrix, xgb.QuantileDMatrix])
def test_queries_of_weight_zero_set_no_threshold(device, kind):
    rng = np.random.default_rng(6)
    x, y, qid = rng.normal(size=(400, 2)), rng.integers(0, 3, 400), np.arange(400) // 20
    weight = np.arange(20) % 3
    kept, options = weight[qid] > 0, {} if kind is xgb.DMatrix else {"max_bin": 16}
    weighted = kind(x, y, qid=qid, weight=weight, **options)
    dropped = kind(x[kept], y[kept], qid=qid[kept], **options)
    for matrix in (weighted, dropped):
        trees(matrix, device, objective="rank:pairwise")
    assert_array_equal(weighted.get_quantile_cut()[1], dropped.get_quantile_cut()[1])
