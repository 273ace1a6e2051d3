"""Matrices with no rows or no columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import isoboost
from isoboost import DMatrix
from isoboost.core import XGBoostError
from samples import sample

FORMS = [np.asarray, pd.DataFrame, sparse.csr_matrix, sparse.csc_matrix, sparse.coo_matrix]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(0, 0), (4, 0), (0, 5)])
def test_an_empty_matrix_keeps_its_shape_and_labels_but_trains_nothing(tmp_path, form, shape):
    labels = np.arange(shape[0])
    DMatrix(form(np.empty(shape)), labels).save_binary(tmp_path / "empty")

    matrix = DMatrix(tmp_path / "empty")

    assert (matrix.num_row(), matrix.num_col(), matrix.num_nonmissing()) == (*shape, 0)
    assert matrix.get_data().shape == shape
    assert_array_equal(matrix.slice(labels[::-1]).get_label(), labels[::-1])
    with pytest.raises(XGBoostError, match=r"dtrain has 0 (rows|columns)"):
        isoboost.train({}, matrix)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("booster", ["gbtree", "gblinear"])
def test_no_rows_give_no_predictions_of_the_models_shape(device, form, booster):
    model = sample("multiclass", rows=50).train(booster=booster, device=device)

    for shape in [(0, 0), (0, 5)]:
        empty = form(np.empty(shape))
        assert model.predict(DMatrix(empty)).shape == (0, 3)
        assert model.predict(DMatrix(empty), pred_contribs=True).shape == (0, 3, 6)
    assert model.inplace_predict(empty).shape == (0, 3)


def test_rows_without_columns_are_too_narrow_and_have_no_bins():
    with pytest.raises(XGBoostError, match="the model has 5, but data has 0"):
        sample(rows=50).train().predict(DMatrix(np.empty((4, 0))))
    with pytest.raises(XGBoostError, match="0 columns"):
        isoboost.QuantileDMatrix(np.empty((4, 0)))
