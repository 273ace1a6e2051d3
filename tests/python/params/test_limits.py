"""Each limit of docs/limits.md: the last value that is taken, and the first that is refused."""

import json

import numpy as np
import pytest

import isoboost
from isoboost._input.sparse_views import Compressed
from isoboost.core import XGBoostError


def fit(x, **options):
    matrix = isoboost.DMatrix(x, np.arange(len(x)) % 2, **options)
    return isoboost.train({"max_depth": 1}, matrix, 1)


def zeros(*shape, dtype=np.int8):
    return np.broadcast_to(dtype(0), shape)  # which takes no memory


@pytest.mark.parametrize(("shape", "limit"), [((2**31, 1), 2**31 - 1), ((1, 2**26 + 1), 2**26)])
def test_rows_and_features(shape, limit):
    with pytest.raises(XGBoostError, match=f"0 to {limit} "):
        isoboost.DMatrix(zeros(*shape))


def test_sparse_entries():
    entries = zeros(2**31)

    with pytest.raises(XGBoostError, match="2147483647"):
        isoboost.DMatrix(Compressed(entries, entries, np.array([0, 2**31]), (1, 1)))


def test_categories():
    codes = np.arange(65_536, dtype=np.float32)[:, None]

    assert fit(codes[1:], feature_types=["c"]).num_boosted_rounds() == 1
    with pytest.raises(XGBoostError, match="65535"):
        fit(codes, feature_types=["c"])


def test_a_category_code():
    model = fit(np.array([[0], [2**24 - 1]] * 9), feature_types=["c"])

    assert np.ptp(model.inplace_predict(np.array([[0], [2**24 - 1]]))) > 0
    with pytest.raises(XGBoostError, match=r"1677721[56]"):
        fit(np.array([[0], [2**24]]), feature_types=["c"])


def test_a_value():
    largest = np.finfo(np.float32).max
    bounds = isoboost.QuantileDMatrix([[0], [3.4e38], [largest], [np.inf]]).get_quantile_cut()[1]
    assert bounds[1:-1].tolist() == [np.float32(3.4e38), largest]


def test_a_csv_field(tmp_path):
    path = tmp_path / "a.csv"

    path.write_text("a,b\nx,1\n" + "x" * 131_072 + ",2\n")
    assert isoboost.DMatrix(path).num_row() == 2
    path.write_text("a,b\nx,1\n" + "x" * 131_073 + ",2\n")
    with pytest.raises(XGBoostError, match=r"line 3: .*131072"):
        isoboost.DMatrix(path)


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("max_bin", 65_535),
        ("num_class", 2**20),
        ("num_target", 2**20),
        ("num_parallel_tree", 2**20),
        ("max_depth", 2**31 - 1),
        ("max_leaves", 2**31 - 1),
    ],
)
def test_a_parameter(name, limit):
    isoboost.Booster({name: limit})

    with pytest.raises(XGBoostError, match=f"'{name}' is '{limit + 1}', but .* to {limit}"):
        isoboost.Booster({name: limit + 1})


def test_rounds():
    with pytest.raises(XGBoostError, match="to 2147483647"):
        isoboost.train({}, isoboost.DMatrix([[0]], [0]), 2**31)


def test_nesting():
    model = json.loads(fit(np.eye(2)).save_raw("json"))

    def load(levels):
        extra = json.loads("[" * (levels - 1) + "]" * (levels - 1))
        return isoboost.Booster(model_file=json.dumps({**model, "extra": extra}).encode())

    assert load(64).num_boosted_rounds() == 1
    with pytest.raises(XGBoostError, match="nesting is deeper than 64"):
        load(65)
