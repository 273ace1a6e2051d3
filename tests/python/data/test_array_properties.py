"""Whatever an array's dtype, strides and shape, the core reads the numbers that NumPy does."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import isoboost
from isoboost.core import XGBoostError
from samples import assert_same_model, integers

hypothesis = pytest.importorskip("hypothesis")
st = pytest.importorskip("hypothesis.strategies")
hnp = pytest.importorskip("hypothesis.extra.numpy")

seeded = hypothesis.settings(max_examples=60, derandomize=True, deadline=None, database=None)
DTYPES = st.builds(
    lambda order, code: np.dtype(order + code),
    st.sampled_from("<>"),
    st.sampled_from(["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]),
)


@st.composite
def strided_matrices(draw):
    dtype = draw(DTYPES)
    limit = {"min_value": -(2**15), "max_value": 2**15} if dtype.kind == "f" else {}
    shape = hnp.array_shapes(min_dims=2, max_dims=2, max_side=9)
    whole = draw(hnp.arrays(dtype, shape, elements=limit))
    shift = draw(st.integers(0, 1))
    whole = np.frombuffer(bytes(shift) + whole.tobytes(), dtype, offset=shift).reshape(whole.shape)
    steps = st.sampled_from([1, 2, 3, -1, -2])
    part = whole[:: draw(steps), :: draw(steps)]
    part = draw(st.sampled_from([part, part.T, np.broadcast_to(part[:1], part.shape)]))
    mask = draw(st.none() | hnp.arrays(bool, part.shape))
    return part if mask is None else np.ma.masked_array(part, mask)


@seeded
@hypothesis.given(strided_matrices())
def test_any_matrix_equals_its_float32_copy(x):
    plain = np.ascontiguousarray(np.ma.filled(x.astype(np.float32), np.nan))
    y = np.arange(len(x))
    params = {"nthread": 1, "min_child_weight": 0}

    model = isoboost.train(params, isoboost.DMatrix(x, y), 1)

    assert_same_model(model, isoboost.train(params, isoboost.DMatrix(plain, y), 1))
    assert_array_equal(model.inplace_predict(x), model.inplace_predict(plain))


@seeded
@hypothesis.given(strided_matrices())
def test_a_field_keeps_its_values_or_refuses_a_masked_one(x):
    matrix = isoboost.DMatrix(np.zeros((len(x), 1)))

    if np.ma.is_masked(x):
        with pytest.raises(XGBoostError, match="base_margin"):
            matrix.set_base_margin(x)
    else:
        matrix.set_base_margin(x)
        assert_array_equal(matrix.get_base_margin().reshape(x.shape), x.astype(np.float32))


@seeded
@hypothesis.given(hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4))
def test_only_the_models_width_is_predicted(shape):
    model = isoboost.train({"nthread": 1}, isoboost.DMatrix(np.eye(3), [1, 2, 3]), 1)
    x = np.ones(shape)

    for predict in (model.inplace_predict, lambda x: model.predict(isoboost.DMatrix(x))):
        is_blank_matrix = shape == (0, 0) and predict != model.inplace_predict
        if shape[1:] == (3,) or is_blank_matrix:
            assert predict(x).shape == shape[:1]
        else:
            with pytest.raises(XGBoostError, match=r"data|column"):
                predict(x)


@pytest.mark.parametrize("library", ["ml_dtypes", "torch"])
def test_bfloat16_is_exact(library):
    module = pytest.importorskip(library)
    x = (integers(1, (100, 3), 256) * 2.0**-90).astype(np.float32)
    short = module.tensor(x).bfloat16() if library == "torch" else x.astype(module.bfloat16)

    model = isoboost.train({}, isoboost.DMatrix(short, short[:, 0] * 2.0**90), 2)

    assert_same_model(model, isoboost.train({}, isoboost.DMatrix(x, x[:, 0] * 2.0**90), 2))
