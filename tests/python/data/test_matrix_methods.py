"""Slices, feature weights, and getting a matrix's contents back."""

import itertools

import numpy as np
import pytest

import isoboost as xgb
import locations
from isoboost.core import XGBoostError
from packages import on


def model_bytes(matrix, device="cpu", **params):
    return xgb.train({"max_depth": 3, "device": device, **params}, matrix, 3).save_raw()


def sample(rows=200, columns=37):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, columns)).astype(np.float32)
    y = (x[:, 0] + x[:, -1] > 0).astype(np.float32)
    x[rng.random(x.shape) < 0.1] = np.nan
    return x, y, rng


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_slice_is_the_matrix_of_those_rows(device, order):
    x, y, rng = sample()
    fields = {"label": y, "weight": rng.random(200), "base_margin": rng.normal(size=(200, 2))}
    names = [f"c{i}" for i in range(37)]
    whole = xgb.DMatrix(
        on(device, np.asarray(x, order=order)),
        feature_names=names,
        **{name: on(device, values) for name, values in fields.items()},
    )
    rows = rng.integers(0, 200, 150)
    direct = xgb.DMatrix(x[rows], feature_names=names, **{k: v[rows] for k, v in fields.items()})

    part = whole.slice(rows)

    for name in fields:
        np.testing.assert_array_equal(part.get_float_info(name), direct.get_float_info(name))
    params = {"objective": "multi:softprob", "num_class": 2}
    assert model_bytes(part, device, **params) == model_bytes(direct, device, **params)
    assert whole.slice([]).num_row() == 0


@pytest.mark.parametrize("max_bin", [16, 300])
def test_a_slice_of_bins_keeps_its_cuts(device, max_bin):
    x, y, rng = sample(400)
    whole = xgb.QuantileDMatrix(x, y, max_bin=max_bin, device=device)
    rows = rng.permutation(400)[:170]

    part = whole.slice(rows)

    direct = xgb.QuantileDMatrix(x[rows], y[rows], ref=whole, device=device)
    assert model_bytes(part, device) == model_bytes(direct, device)
    xgb.train({"device": device}, whole, 1, evals=[(part, "part")], verbose_eval=False)


def test_a_slice_keeps_queries_and_their_weights():
    x, y, _ = sample(9, 2)
    whole = xgb.DMatrix(x, y, group=[2, 0, 3, 4], weight=[1, 9, 2, 3])
    with pytest.raises(XGBoostError, match="allow_groups"):
        whole.slice([0, 1])

    part = whole.slice([5, 6, 7, 0, 1], allow_groups=True)

    assert (part.get_group().tolist(), part.get_weight().tolist()) == ([3, 2], [3, 1])
    mixed = xgb.DMatrix(x, y, qid=[7, 3, 7, 5, 3, 5, 7, 3, 5], weight=[1, 2, 3])
    assert mixed.get_uint_info("qid").tolist() == [2, 0, 2, 1, 0, 1, 2, 0, 1]
    assert mixed.slice([0, 1, 2], allow_groups=True).get_weight().tolist() == [1, 3]


@pytest.mark.parametrize(
    ("rows", "words"),
    [([0, 9], r"rindex\[1\] is 9"), ([-1], "is -1"), ([0.5], "whole"), ([True], "booleans")],
)
def test_a_slice_refuses_what_names_no_row(rows, words):
    with pytest.raises(XGBoostError, match=words):
        xgb.DMatrix(sample(9, 2)[0]).slice(rows)


def test_feature_weights_are_kept_and_checked():
    matrix = xgb.DMatrix(np.ones((2, 3)), feature_weights=[0, 1, 2])
    for bad, words in [
        ([1, 1], "3 columns"),
        ([1, -1, 1], r"\[1\] is -1"),
        ([1, 1, np.inf], "finite"),
        ([0, 0, 0], "positive"),
    ]:
        with pytest.raises(XGBoostError, match=words):
            matrix.set_info(feature_weights=bad)
    assert matrix.slice([1]).get_float_info("feature_weights").tolist() == [0, 1, 2]
    matrix.set_float_info("feature_weights", None)
    assert matrix.get_float_info("feature_weights").size == 0


def test_the_present_values_come_back(device):
    pytest.importorskip("scipy")
    x = np.float32([[0, np.nan, 2], [-1, -1, -1], [3, 4, -1], [5, 6, 2]])
    for kind in (xgb.DMatrix, xgb.QuantileDMatrix):
        matrix = kind(on(device, x), missing=-1)
        data = matrix.get_data()
        assert (data.shape, data.dtype, matrix.num_nonmissing()) == ((4, 3), np.float32, 7)
        assert data.indptr.tolist() == [0, 2, 2, 4, 7]
        assert data.indices.tolist() == [0, 2, 0, 1, 0, 1, 2]
        assert data.data.tolist() == [0, 2, 3, 4, 5, 6, 2]


def saved_sample():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(
        {
            "x": [0.5, np.nan, 2, -1, 7],
            "größe": pd.Categorical(["S", "L", None, "S", "M"], ["S", "M", "L"]),
            "id": pd.Categorical([10, -3, 10, 2**40, -3]),
        }
    )
    return xgb.DMatrix(
        frame,
        [0, 1, 2, 1, 0],
        group=[2, 0, 3],
        weight=[1, 5, 2],
        base_margin=[0.1, 0.2, 0.3, 0.4, 0.5],
        feature_weights=[1, 1, 2],
    )


def contents(matrix):
    fields = ("label", "weight", "base_margin", "feature_weights")
    data = matrix.get_data()
    arrays = [data.data, data.indices, data.indptr, matrix.get_uint_info("qid")]
    arrays += [matrix.get_float_info(name) for name in fields]
    return data.shape, matrix._get_schema(), [array.tolist() for array in arrays]


def test_a_file_of_format_1_still_loads():
    loaded = xgb.DMatrix(locations.FIXTURES / "format_1.matrix")
    assert contents(loaded) == contents(saved_sample())
    pytest.importorskip("pyarrow")
    categories = dict(loaded.get_categories(export_to_arrow=True).to_arrow())
    assert (categories["x"], categories["größe"].to_pylist()) == (None, ["S", "M", "L"])


def test_a_file_of_format_2_still_loads():
    """It was made from sparse rows without a stored zero, in which -1 was missing."""
    loaded = xgb.DMatrix(locations.FIXTURES / "format_2.matrix")
    assert loaded.get_data().toarray().tolist() == [[0, 2], [1, 2], [0, 2], [1, 2]]
    model = xgb.train({"eta": 1, "lambda": 0}, loaded, 1)
    assert model.inplace_predict(np.array([[0, 2], [-1, 2], [1, 2]])).tolist() == [8, 8, 2]


def test_a_matrix_without_rows_can_be_saved(tmp_path):
    xgb.DMatrix(np.empty((0, 5), order="F")).save_binary(tmp_path / "m")
    loaded = xgb.DMatrix(tmp_path / "m")
    assert (loaded.num_row(), loaded.num_col()) == (0, 5)


@pytest.mark.parametrize(("order", "rows"), [("C", 60), ("F", 60), ("C", 1)])
def test_a_saved_matrix_loads_as_it_was(device, tmp_path, order, rows):
    x, y, rng = sample(rows, 5)
    matrix = xgb.DMatrix(
        on(device, np.asarray(x, order=order)),
        on(device, y),
        qid=rng.integers(0, 9, rows),
        base_margin=rng.random((rows, 2)),
    )
    matrix.save_binary(tmp_path / "m")
    assert contents(xgb.DMatrix(tmp_path / "m")) == contents(matrix)
    assert contents(xgb.QuantileDMatrix(tmp_path / "m")) == contents(matrix)


def sealed(body):
    """The file's checksum, written afresh, so that the checks behind it are reached."""
    words, mask, total = np.frombuffer(body, "<u8").tolist(), 2**64 - 1, len(body)
    for i, word in enumerate(words):
        mixed = ((8 * i + 1) * 0x9E3779B97F4A7C15 + word) & mask
        for _ in range(2):
            mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 & mask
        total += mixed ^ mixed >> 32
    return body + (total & mask).to_bytes(8, "little")


def test_a_damaged_file_is_refused(tmp_path):
    path = tmp_path / "m"
    saved_sample().save_binary(path)
    good = path.read_bytes()
    assert sealed(good[:-8]) == good
    cases = [(good[:size], "too soon|checksum") for size in range(8, len(good), 13)]
    cases += [
        (good[:400] + b"\x01" + good[401:], "checksum"),
        (good[:8] + b"\x03" + good[9:], "version 3"),
        (sealed(good[:-8].replace(b"label", b"lapel")), "'lapel'"),
        (sealed(good[:-8].replace(np.float32(0.3).tobytes(), np.float32("inf").tobytes())), "inf"),
        (b"\x01\xab\xff\xff" + bytes(60), "XGBoost's binary"),
    ]
    for content, words in cases:
        path.write_bytes(content)
        with pytest.raises(XGBoostError, match=words):
            xgb.DMatrix(path)


def test_any_word_of_a_file_may_be_wrong(tmp_path):
    path = tmp_path / "m"
    saved_sample().save_binary(path)
    body, refusals = path.read_bytes()[:-8], 0
    for at, word in itertools.product(range(8, len(body), 8), (0, 2**31 - 1, 2**63 - 1, -1)):
        changed = body[:at] + word.to_bytes(8, "little", signed=True) + body[at + 8 :]
        path.write_bytes(sealed(changed))
        try:
            assert xgb.DMatrix(path).get_data().shape == (5, 3)
        except XGBoostError:
            refusals += 1
    assert refusals > len(body) // 8


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "m").write_bytes(b"old")
    with pytest.raises(XGBoostError, match="only bins"):
        xgb.QuantileDMatrix(np.eye(2)).save_binary(tmp_path / "m")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
