"""What a matrix tells about itself."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from samples import assert_same_model, sample

both_kinds = pytest.mark.parametrize("kind", [isoboost.DMatrix, isoboost.QuantileDMatrix])


@both_kinds
def test_fields_are_set_read_and_cleared(kind):
    matrix = kind(np.eye(3, 2), [1, 2, 3])
    assert (matrix.num_row(), matrix.num_col()) == (3, 2)
    assert matrix.get_weight().shape == matrix.get_base_margin().shape == (0,)

    matrix.get_label()[:] = 0  # a copy
    matrix.set_weight([4, 5, 6])
    matrix.set_base_margin(np.arange(6).reshape(3, 2))

    assert_array_equal(matrix.get_label(), np.float32([1, 2, 3]), strict=True)
    assert_array_equal(matrix.get_weight(), [4, 5, 6])
    assert_array_equal(matrix.get_base_margin(), [[0, 1], [2, 3], [4, 5]])

    matrix.set_info(label=[7, 8, 9], weight=[])

    assert_array_equal(matrix.get_float_info("label"), [7, 8, 9])
    assert matrix.get_weight().size == 0


@both_kinds
def test_names_and_types_are_set_read_and_cleared(kind):
    matrix = kind(np.eye(2))
    assert (matrix.feature_names, matrix.feature_types) == (None, None)

    matrix.set_info(feature_names=np.array(["größe", 'a "b"']), feature_types=("q", "int"))
    assert (matrix.feature_names, matrix.feature_types) == (["größe", 'a "b"'], ["q", "int"])

    matrix.feature_names = None
    assert (matrix.feature_names, matrix.feature_types) == (None, ["q", "int"])


def test_training_follows_changes_to_the_matrix(device):
    data = sample(categories=(9,))
    matrix = isoboost.DMatrix(data.x, -data.y)
    isoboost.train({"device": device, "max_bin": 8}, matrix, 1)

    matrix.set_info(label=data.y, weight=data.weight, feature_types=data.types)

    model = isoboost.train({"device": device, "max_bin": 8}, matrix, 2)
    assert_same_model(model, data.train(2, max_bin=8))
    assert_same_model(isoboost.train({"device": device}, matrix, 2), data.train(2))


def test_few_values_are_all_cuts(device):
    x = [[1, -0.0, 2, np.nan], [3, 0.0, 0, np.nan], [2, 5, 1, np.nan]]
    matrix = isoboost.QuantileDMatrix(x, feature_types=[*"qqcq"], device=device)

    indptr, values = matrix.get_quantile_cut()

    inf = np.inf
    assert_array_equal(indptr, np.uint64([0, 4, 7, 10, 12]), strict=True)
    expected = [-inf, 2, 3, inf, -inf, 5, inf, 0, 1, 2, -inf, inf]
    assert_array_equal(values, np.float32(expected), strict=True)


@pytest.mark.parametrize("weighted", [False, True])
def test_bins_hold_equal_shares_of_the_weight(device, weighted):
    x = np.arange(4000.0) ** 2
    weight = np.linspace(1, 9, 4000) if weighted else None
    matrix = isoboost.QuantileDMatrix(x[:, None], weight=weight, max_bin=16, device=device)

    totals = np.histogram(x, matrix.get_quantile_cut()[1].astype(float), weights=weight)[0]

    assert_allclose(totals / totals.sum(), np.full(16, 1 / 16), rtol=0.02)


def test_a_reference_lends_its_cuts(device):
    data = sample()
    train, held = data.rows(slice(1500)), data.rows(slice(1500, None))
    reference = train.matrix(isoboost.QuantileDMatrix, max_bin=32, device=device)
    model = isoboost.train({"max_bin": 32, "device": device}, reference, 3)

    binned = held.matrix(isoboost.QuantileDMatrix, ref=reference, device=device)

    assert_array_equal(binned.get_quantile_cut()[1], reference.get_quantile_cut()[1])
    assert_array_equal(model.predict(binned), model.inplace_predict(held.x))
    assert model.eval(binned) == model.eval(held.matrix())


def test_a_reference_does_not_hide_what_it_never_saw(device):
    x = np.array([[1, 0], [2, 1], [3, 2], [4, 3]] * 3, float)
    options = {"feature_types": ["q", "c"], "device": device}
    reference = isoboost.QuantileDMatrix(x, [0, 5, 1, 9, 0, 6, 2, 9, 1, 5, 1, 8], **options)
    model = isoboost.train({"device": device}, reference, 3)
    unseen = np.array([[np.nan, 1], [-7, np.nan], [99, 2], [2.5, 8]])

    binned = isoboost.QuantileDMatrix(unseen, ref=reference, **options)

    assert_array_equal(model.predict(binned), model.inplace_predict(unseen))


@both_kinds
def test_a_reference_lends_its_cuts_and_types(kind):
    data = sample(categories=(9,))
    train = data.matrix(kind)
    x = data.x[:50].copy()
    x[:, -1] = 99  # an unseen code is not the nearest known one
    held = isoboost.QuantileDMatrix(x, data.y[:50], ref=train)

    model = isoboost.train({}, train, 3, evals=[(held, "held")], verbose_eval=False)

    assert held.feature_types == data.types
    assert_array_equal(model.predict(held), model.inplace_predict(x))
    with pytest.raises(ValueError, match="column 5 is numeric, but in ref it is not"):
        isoboost.QuantileDMatrix(x, feature_types=["q"] * 6, ref=train)


@both_kinds
def test_an_evaluation_set_with_cuts_of_its_own_is_refused(kind):
    data = sample()
    with pytest.raises(ValueError, match="'held' with cuts of its own"):
        isoboost.train(
            {}, data.matrix(kind), 1, evals=[(data.matrix(isoboost.QuantileDMatrix), "held")]
        )


def test_a_label_may_be_one_row():
    assert_array_equal(isoboost.DMatrix(np.eye(3), np.array([[1, 2, 3]])).get_label(), [1, 2, 3])


@both_kinds
@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.deepcopy])
def test_a_matrix_never_gives_away_its_address(kind, duplicate):
    matrix = kind(np.eye(3, 2))

    with pytest.raises(isoboost.core.XGBoostError, match="cannot be pickled or deep-copied"):
        duplicate(matrix)

    shallow = copy.copy(matrix)
    del matrix
    assert shallow.num_row() == 3
