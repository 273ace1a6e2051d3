"""Groups, query ids and query weights on matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import isoboost
from samples import assert_same_model, sample

both_kinds = pytest.mark.parametrize("kind", [isoboost.DMatrix, isoboost.QuantileDMatrix])
X, Y = np.arange(12.0).reshape(6, 2), np.array([0, 1, 1, 0, 1, 0])


def share_of_positives(matrix):
    """The weighted mean over queries, which shows the rows and the weight that each has."""
    model = isoboost.train({"eval_metric": "pre"}, matrix, 1)
    return float(model.eval(matrix).split(":")[1])


@both_kinds
@pytest.mark.parametrize(
    "queries",
    [
        {"group": [1, 3, 2]},
        {"group": np.array([0, 1, 3, 0, 2], np.uint8)},
        {"qid": [4, 7, 7, 7, 9, 9]},
        {"qid": np.array([0, 1, 1, 1, 2, 2]) + 2**62},
    ],
)
def test_consecutive_queries_give_their_sizes(kind, queries):
    matrix = kind(X, Y, weight=[3, 4, 5], **queries)

    assert_array_equal(matrix.get_group(), np.uint32([1, 3, 2]), strict=True)
    assert_array_equal(matrix.get_uint_info("group_ptr"), np.uint32([0, 1, 4, 6]), strict=True)
    assert_array_equal(matrix.get_weight(), [3, 4, 5])


@both_kinds
@pytest.mark.parametrize(
    "qid",
    [
        [0.0, 5.0, -2.0, 0.0, 5.0, 0.0],
        np.array([1, 2, 0, 1, 2, 1]) + 2**62,
        np.array([2**63, 2**64 - 1, 0, 2**63, 2**64 - 1, 2**63], np.uint64),
        pd.Series([1, 2, 0, 1, 2, 1], dtype="Int64") + 2**62,
    ],
)
def test_queries_are_numbered_by_rising_id(kind, qid):
    matrix = kind(X, Y, weight=[3, 4, 5], qid=qid)

    assert share_of_positives(matrix) == pytest.approx((3 * 1 + 4 * 0 + 5 * 1) / 12)


@both_kinds
@pytest.mark.parametrize("qid", [[1, 0, 1, 0, 1, 1], [2, 2, 2, 2, 1, 1]])
def test_unsorted_ids_have_no_group_sizes(kind, qid):
    matrix = kind(X, Y, qid=qid)

    with pytest.raises(isoboost.core.XGBoostError, match="qid is not sorted"):
        matrix.get_group()
    with pytest.raises(isoboost.core.XGBoostError, match="qid is not sorted"):
        matrix.get_uint_info("group_ptr")


@both_kinds
def test_queries_are_replaced_and_cleared(kind):
    matrix = kind(X, Y, qid=[1, 0, 1, 0, 1, 1])

    matrix.set_uint_info("group", [5, 1])
    assert_array_equal(matrix.get_group(), [5, 1])
    with pytest.raises(isoboost.core.XGBoostError, match="add up to 7"):
        matrix.set_group([5, 2])
    assert_array_equal(matrix.get_group(), [5, 1])
    matrix.set_group([])
    assert matrix.get_group().size == matrix.get_uint_info("group_ptr").size == 0


@both_kinds
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"group": [2, 2]}, "group add up to 4, but there are 6 rows"),
        ({"group": [4, -1, 3]}, r"group\[1\] is -1"),
        ({"group": [2.5, 3.5]}, r"group\[0\] is 2.5"),
        ({"qid": [1, 2]}, "qid has 2 values, but there are 6 rows"),
        ({"qid": [1, 1, np.nan, 2, 2, 2]}, r"qid\[2\] is nan"),
        ({"qid": X}, "qid has 2 columns"),
        ({"qid": Y, "group": [3, 3]}, "group and qid"),
        ({"group": [3, 3], "weight": Y}, "weight has 6 values, but there are 2 queries"),
        ({"group": [3, 3], "weight": [1, -1]}, r"weight\[1\] is -1"),
    ],
)
def test_bad_queries_are_refused(kind, bad, message):
    with pytest.raises(isoboost.core.XGBoostError, match=message):
        kind(X, Y, **bad)


@both_kinds
def test_weights_may_come_before_their_queries(kind):
    matrix = kind(X, Y, weight=[1, 3])
    with pytest.raises(isoboost.core.XGBoostError, match=r"weight has 2 values.* 6 rows"):
        isoboost.train({}, matrix, 1)
    matrix.set_group([2, 2, 2])
    with pytest.raises(isoboost.core.XGBoostError, match=r"weight has 2 values.* 3 queries"):
        isoboost.train({}, matrix, 1)

    matrix.set_group([2, 4])

    expected = isoboost.train({}, kind(X, Y, weight=[1, 3], group=[2, 4]), 1)
    assert_same_model(isoboost.train({}, matrix, 1), expected)


def test_each_row_has_the_weight_of_its_query(device):
    data = sample(rows=200, weighted=False)  # few enough values for each to have a bin
    qid, weights = np.arange(200) * 7 % 13, np.arange(1, 14) / 4

    def train(**fields):
        matrix, log = isoboost.DMatrix(data.x, data.y, **fields), {}
        watch = {"evals": [(matrix, "train")], "evals_result": log, "verbose_eval": False}
        return isoboost.train({"device": device}, matrix, 2, **watch), log

    model, log = train(qid=qid, weight=weights)

    expected_model, expected_log = train(weight=weights[qid])
    assert_same_model(model, expected_model)
    assert log == expected_log


def test_query_weights_shape_the_bins_of_neither_kind_of_matrix(device):
    data = sample(rows=2000, weighted=False)
    fields = {"group": [500, 1500], "weight": [9, 1]}
    params = {"device": device}

    model = isoboost.train(params, isoboost.DMatrix(data.x, data.y, **fields), 2)

    binned = isoboost.QuantileDMatrix(data.x, data.y, **fields)
    assert_same_model(model, isoboost.train(params, binned, 2))


@pytest.mark.gpu
def test_queries_may_be_on_the_gpu():
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
    ids = cupy.asarray([[9, 0], [2, 0], [9, 0], [9, 0], [2, 0], [5, 0]])[:, 0]

    by_id = isoboost.DMatrix(cupy.asarray(X), Y, qid=ids, weight=cupy.asarray([1.0, 2.0, 3.0]))
    by_size = isoboost.DMatrix(X, Y, group=cupy.asarray([2, 1, 3]))

    assert share_of_positives(by_id) == pytest.approx((1 * 1 + 2 * 0 + 3 / 3) / 6)
    assert_array_equal(by_size.get_group(), [2, 1, 3])
