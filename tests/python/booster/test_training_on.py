"""Training on with a matrix whose cuts, types or order of columns are not the model's."""

import numpy as np
import pytest

import isoboost
from isoboost import DMatrix, QuantileDMatrix
from isoboost.core import XGBoostError
from samples import assert_same_model

TYPES = ["q", "c"]


def steps(rows=4000):
    x = np.random.default_rng(0).normal(size=(rows, 2))
    return x, 10 * (x[:, 0] > 0.3) + x[:, 1]


def codes():
    """The second column has more categories than a numeric one has bins."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 400, (3000, 2))
    return x, rng.normal(size=400)[x[:, 1]] + x[:, 0] / 200


@pytest.fixture
def params(device):
    return {"device": device, "max_depth": 3}


@pytest.mark.parametrize("cuts", ["own", "coarse", "lent"])
def test_bins_that_the_model_splits_inside_are_refused(params, cuts):
    x, y = steps()
    start = isoboost.train(params, QuantileDMatrix(x[:2000], y[:2000]), 3)
    options = {"own": {}, "coarse": {"max_bin": 8}, "lent": {"ref": QuantileDMatrix(x[:20])}}

    with pytest.raises(XGBoostError, match=r"splits inside them.*ref"):
        isoboost.train(
            params, QuantileDMatrix(x[2000:], y[2000:], **options[cuts]), 1, xgb_model=start
        )


def test_accepted_bins_give_the_scores_of_the_real_values(params):
    x, y = steps()
    first = QuantileDMatrix(x[:2000], y[:2000])
    start = isoboost.train(params, first, 3)

    for rest in (
        QuantileDMatrix(x[2000:], y[2000:], ref=first),
        QuantileDMatrix(x[2000:2256], y[2000:2256]),  # a bin for each value
        DMatrix(x[2000:], y[2000:]),
    ):
        model = isoboost.train(params, rest, 1, xgb_model=start)
        own = slice(2000, 2000 + rest.num_row())
        assert model.eval(rest) == model.eval(DMatrix(x[own], y[own]))


def test_bins_in_another_order_keep_their_number_and_their_check(params):
    x, y = steps()

    def binned(rows, order):
        names = [["a", "b"][column] for column in order]
        return QuantileDMatrix(x[rows][:, order], y[rows], feature_names=names, max_bin=1024)

    first = slice(2000)
    start = isoboost.train(params, binned(first, [0, 1]), 2)

    model = isoboost.train(params, binned(first, [1, 0]), 2, xgb_model=start)

    assert_same_model(model, isoboost.train(params, binned(first, [0, 1]), 4))
    with pytest.raises(XGBoostError, match=r"splits inside them.*column 'a'"):
        isoboost.train(params, binned(slice(2000, None), [1, 0]), 1, xgb_model=start)


@pytest.mark.parametrize("types", [None, ["q", "int"]])
def test_categories_stay_categories_when_a_later_matrix_has_numbers(params, types):
    x, y = codes()
    typed, plain = DMatrix(x, y, feature_types=TYPES), DMatrix(x, y, feature_types=types)
    start = isoboost.train(params, typed, 2)

    model = isoboost.train(params, plain, 2, xgb_model=start)

    assert_same_model(model, isoboost.train(params, typed, 4))
    untouched = DMatrix(x, y, feature_types=types)
    assert_same_model(isoboost.train(params, plain, 2), isoboost.train(params, untouched, 2))


def test_categories_that_were_binned_as_numbers_are_refused(params):
    x, y = codes()
    start = isoboost.train(params, QuantileDMatrix(x, y, feature_types=TYPES), 2)

    with pytest.raises(XGBoostError, match=r"column 1 was binned as numbers.*feature_types"):
        isoboost.train(params, QuantileDMatrix(x, y), 2, xgb_model=start)


@pytest.mark.parametrize("types", [None, ["q", "q"]])
def test_a_numeric_feature_cannot_become_categorical(params, types):
    x, y = codes()
    start = isoboost.train(params, DMatrix(x, y, feature_types=types), 2)

    with pytest.raises(XGBoostError, match="column 1 is categorical, but the model was trained"):
        isoboost.train(params, DMatrix(x, y, feature_types=TYPES), 2, xgb_model=start)
