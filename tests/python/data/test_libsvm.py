"""The LIBSVM parser."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from isoboost._io.libsvm import parse_libsvm
from isoboost.core import XGBoostError

CLEAN = "1:0.5 qid:7 1:2 3:-4.5\n0:2 qid:-9007199254740993 2:0\n-1:1 qid:7\n"


def as_lists(rows):
    return {name: np.asarray(value).tolist() for name, value in vars(rows).items()}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", " \t"),
        CLEAN.replace("\n", "#docid = é 9:9\n"),
        CLEAN.replace("\n", " \n\n  \n"),
        "\ufeff# a title\n+" + CLEAN,
        CLEAN.replace("1:2 3:-4.5", "3:-45E-1 2:nan 1:+2."),
        CLEAN.replace("2:0", "2:1e-60"),
    ],
)
def test_every_spelling_gives_the_same_rows(text):
    assert as_lists(parse_libsvm(text.encode())) == {
        "columns": 4,
        "offsets": [0, 2, 3, 3],
        "indices": [1, 3, 2],
        "values": [2, -4.5, 0],
        "labels": [1, 0, -1],
        "weights": [0.5, 2, 1],
        "qid": [7, -(2**53) - 1, 7],
        "first_index": 0,
    }


def test_rows_equal_scikit_learns():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 9, (200, 30)).astype(np.float32) * (rng.random((200, 30)) < 0.2)
    file = io.BytesIO()
    dump_svmlight_file(x, rng.integers(-3, 3, 200), file, comment="made by a test")
    expected, labels = load_svmlight_file(io.BytesIO(file.getvalue()), dtype=np.float32)

    rows = parse_libsvm(file.getvalue())

    assert (rows.columns, rows.weights, rows.qid) == (30, None, None)
    assert_array_equal(rows.offsets, expected.indptr)
    assert_array_equal(rows.indices, expected.indices)
    assert_array_equal(rows.values, expected.data)
    assert_array_equal(rows.labels, labels)


@pytest.mark.parametrize(
    ("text", "mode", "indices", "columns"),
    [
        (b"1 1:2 3:4", 0, [1, 3], 4),
        (b"1 1:2 3:4", 1, [0, 2], 3),
        (b"1 1:2 3:4", -1, [0, 2], 3),
        (b"1 3:4\n1 0:2", -1, [3, 0], 4),
        (b"1 67108863:1", 0, [2**26 - 1], 2**26),
        (b"", 1, [], 0),
    ],
)
def test_indexing_modes(text, mode, indices, columns):
    rows = parse_libsvm(text, mode)

    assert (rows.indices.tolist(), rows.columns) == (indices, columns)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("yes 1:2", "the label is 'yes'"),
        ("nan 1:2", "the label is 'nan'"),
        ("1,2 1:2", "the label is '1,2'.* no comma"),
        ("1 1:2,5", "the value is '2,5'.* no comma"),
        ("1 1:", "the value is ''"),
        ("1 1:2x", "the value is '2x'"),
        ("1 1:inf", "the value is 'inf'"),
        ("1 1:1e39", "the value is '1e39'"),
        ("1 3 5", "'3' is not of the form index:value"),
        ("1 1.5:2", "'1.5:2' is not of the form"),
        ("1 1:2 qid:3", "'qid:3' is not of the form"),
        ("1 -1:2", "an index is -1"),
        ("1 67108864:2", "an index is 67108864, but must be from 0 to 67108863"),
        ("1 2:1 1:1 2:3", "the index 2 occurs twice"),
        ("1 qid:3 1:2", "the row has a qid, unlike the first"),
        ("1:3 2:4", "the row has a weight"),
    ],
)
def test_a_refusal_names_its_line(line, message):
    with pytest.raises(XGBoostError, match=f"^line 4: {message}"):
        parse_libsvm(f"# title\r\n1 1:1\r\n\r\n{line}\r\n".encode())


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        (b"1 0:1", 1, "an index is 0, but must be from 1"),
        (b"1:-2 1:1", 0, "the weight in '1:-2' is negative"),
        (b"1 qid:a", 0, "the qid is 'a'"),
        (b"1 qid:1\n1", 0, "line 2: the row has no qid"),
        (b"1 1:1", 2, "indexing_mode is 2"),
    ],
)
def test_other_refusals(text, mode, message):
    with pytest.raises(XGBoostError, match=message):
        parse_libsvm(text, mode)
