"""The form of an array does not change its numbers."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import isoboost
from samples import assert_same_model, integers, sample, without_record

X = integers(1, (300, 5), 100).astype(np.float32)
Y = (X[:, 0] + X[:, 3]) // 2


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def record_field(array):
    records = np.zeros(array.shape, [("pad", "u1"), ("value", "f4")])
    records["value"] = array
    return records["value"]


DTYPES = ["f2", "f8", "g", "i1", "i2", "i4", "i8", "q", "u1", "u2", "u4", "u8", ">f4", ">i8", "O"]
FORMS = {
    **{dtype: lambda a, dtype=dtype: a.astype(dtype) for dtype in DTYPES},
    "column-major": np.asfortranarray,
    "every-other-row": lambda a: np.repeat(a, 2, axis=0)[::2],
    "every-third-column": lambda a: np.repeat(a, 3, axis=-1)[..., ::3],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "read-only": lambda a: np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape),
    "unaligned": unaligned,
    "record-field": record_field,
    "unmasked": np.ma.masked_array,
    "list": lambda a: a.tolist(),
}


def fit(x, y=Y, device="cpu", kind=isoboost.DMatrix, **options):
    return isoboost.train({"device": device, "max_depth": 3}, kind(x, y, **options), 2)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(device, form):
    convert = FORMS[form]
    expected = fit(X, weight=Y, base_margin=X[:, 1])
    fields = {"weight": convert(Y), "base_margin": convert(X[:, 1])}

    plain = fit(convert(X), convert(Y), device, **fields)
    binned = isoboost.QuantileDMatrix(convert(X), convert(Y), device=device, **fields)

    assert_same_model(plain, expected)
    assert_same_model(isoboost.train({"max_depth": 3}, binned, 2), expected)
    assert_array_equal(
        plain.inplace_predict(convert(X), base_margin=fields["base_margin"]),
        expected.inplace_predict(X, base_margin=X[:, 1]),
    )


def test_booleans_are_zero_and_one():
    assert_same_model(fit(X > 50, Y > 50), fit((X > 50) * 1.0, (Y > 50) * 1.0))


def test_a_stride_of_zero_repeats_values(device):
    model = fit(X, device=device, weight=np.broadcast_to(2.0, len(X)))

    assert_same_model(model, fit(X, weight=np.full(len(X), 2)))
    repeated = model.inplace_predict(np.broadcast_to(X[0], (4, 5)))
    assert_array_equal(repeated, model.inplace_predict(X[[0, 0, 0, 0]]))


def test_a_column_of_labels_is_a_vector():
    assert_same_model(fit(X, Y[:, None]), fit(X))


@pytest.mark.parametrize("kind", [isoboost.DMatrix, isoboost.QuantileDMatrix])
def test_all_ways_to_mark_missing_values_agree(device, kind):
    absent = X % 7 == 0
    gaps = np.where(absent, np.nan, X)
    expected = fit(gaps)
    forms = [
        (np.ma.masked_array(X.astype(int), absent), None),
        (np.where(absent, None, X).tolist(), None),
        (np.where(absent, -999, X).astype(np.int16), -999),
        (np.where(absent, 0.1, X.astype(np.float64)), 0.1),  # not a float32
        (np.where(absent, np.inf, X), np.inf),
        (np.where(X == 0, 0, gaps), 0),  # NaN stays missing beside a marker
    ]

    for x, missing in forms:
        model = fit(x, device=device, kind=kind, missing=missing)

        assert_same_model(without_record(model), without_record(expected))
        predictions = model.inplace_predict(x, missing=missing)
        assert_array_equal(predictions, expected.inplace_predict(gaps))


@pytest.mark.parametrize("kind", [isoboost.DMatrix, isoboost.QuantileDMatrix])
def test_a_matrix_keeps_no_reference_to_its_arrays(kind):
    x, y = X.copy(), Y.copy()
    references = sys.getrefcount(x)
    matrix = kind(x, y)
    x[:], y[:] = 0, 0

    assert sys.getrefcount(x) == references
    assert_same_model(isoboost.train({"max_depth": 3}, matrix, 2), fit(X))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8"])
def test_python_does_not_copy_a_strided_array(dtype):
    x = np.ones((20_000, 20), dtype, order="F")[::-2, ::2]
    tracemalloc.start()
    try:
        isoboost.DMatrix(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < x.nbytes / 2


def test_no_rows_give_no_predictions(device):
    data = sample("multiclass", 100)
    model = data.train(device=device)

    assert model.inplace_predict(data.x[:0]).shape == (0, 3)
    assert model.predict(isoboost.DMatrix(data.x[:0])).shape == (0, 3)


def test_numpy_is_the_only_import(child_environment):
    program = (
        "import sys, isoboost\n"
        "isoboost.train({}, isoboost.DMatrix([[0], [1]], [0, 1])).inplace_predict([[0]])\n"
        "print(*{'cupy', 'pandas', 'scipy', 'sklearn', 'torch'} & set(sys.modules))"
    )

    output = subprocess.check_output([sys.executable, "-c", program], env=child_environment)

    assert output.strip() == b""
