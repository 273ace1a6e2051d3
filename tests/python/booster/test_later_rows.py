"""Later rows get the reading of the training rows, or are refused."""

import copy
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost as xgb
import locations
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import without_record
from samples_in_batches import Batches, split

sparse = pytest.importorskip("scipy.sparse")

TRIPS = {
    "itself": lambda model: model,
    "json": lambda model: xgb.Booster(model_file=model.save_raw("json")),
    "ubj": lambda model: xgb.Booster(model_file=model.save_raw("ubj")),
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "slice": lambda model: model[: model.num_boosted_rounds()],
    "copy": copy.deepcopy,
}


def fit(matrix, device="cpu", rounds=4, earlier=None, **params):
    return xgb.train(
        {"max_depth": 3, "device": device, **params}, matrix, rounds, xgb_model=earlier
    )


def counts(rows=400):
    x = np.random.default_rng(1).poisson(0.7, (rows, 3)).astype(np.float32)
    return x, 10 * x[:, 0] - 5 * x[:, 1] + 20 * (x[:, 2] == 0)


def marked(rows=600):
    x = np.random.default_rng(2).uniform(1, 2, (rows, 2)).astype(np.float32)
    y = 10 * x[:, 0]
    x[::4, 0], y[::4] = -999, 50
    return x, y


def nan_for(value, x):
    return np.where(x == value, np.nan, x)


def storing_zeros(x):
    present = ~np.isnan(x)
    return sparse.csr_matrix((x[present], np.nonzero(present)), x.shape)


def assert_reads_as(model, x, y, meant, device):
    """Every entry point takes `x` as a model without a record takes `meant`."""
    plain, given, expected = without_record(model), xgb.DMatrix(x, y), xgb.DMatrix(meant, y)
    assert_array_equal(model.inplace_predict(x), plain.predict(expected))
    assert_array_equal(model.inplace_predict(x[:3]), plain.predict(expected)[:3])
    for kind in ("output_margin", "pred_leaf", "pred_contribs"):
        assert_allclose(
            model.predict(given, **{kind: True}), plain.predict(expected, **{kind: True}), atol=1e-4
        )
    assert_allclose(
        xgb.interpret.shap_values(model, x[:9], X_background=x[9:30])[0],
        xgb.interpret.shap_values(plain, meant[:9], X_background=meant[9:30])[0],
        atol=1e-4,
    )
    assert model.eval(given) == plain.eval(expected)
    more = fit(given, device, 2, model)
    assert more.get_dump() == fit(expected, device, 2, plain).get_dump()
    assert_array_equal(more.inplace_predict(x), without_record(more).predict(expected))


# The marker of missing values


@pytest.mark.parametrize("trip", TRIPS)
def test_the_marker_reaches_every_entry_point(device, trip):
    x, y = marked()
    model = TRIPS[trip](fit(xgb.DMatrix(x, y, missing=-999), device))
    assert_reads_as(model, x, y, nan_for(-999, x), device)


@pytest.mark.parametrize("given", [np.nan, -1])
def test_a_given_marker_replaces_the_models(given):
    x, y = marked()
    model = fit(xgb.DMatrix(x, y, missing=-999))
    as_values = without_record(model).inplace_predict(x)
    assert np.abs(as_values - model.inplace_predict(x)).max() > 10
    assert_array_equal(model.inplace_predict(x, missing=given), as_values)
    assert_array_equal(model.predict(xgb.DMatrix(x, missing=given)), as_values)


@pytest.mark.parametrize("source", ["bins", "batches", "slice", "file", "training on"])
def test_each_kind_of_matrix_hands_its_marker_to_the_model(source, tmp_path):
    x, y = marked()
    matrix, earlier = xgb.DMatrix(x, y, missing=-999), None
    if source == "bins":
        matrix = xgb.QuantileDMatrix(x, y, missing=-999)
    elif source == "batches":
        matrix = xgb.QuantileDMatrix(Batches(split([0, 99, 600], data=x, label=y)), missing=-999)
    elif source == "slice":
        matrix = matrix.slice(np.arange(500))
    elif source == "file":
        matrix.save_binary(tmp_path / "rows")
        matrix = xgb.DMatrix(tmp_path / "rows")
    else:
        earlier = fit(xgb.DMatrix(nan_for(-999, x), y))
    model = fit(matrix, earlier=earlier)
    assert_array_equal(model.inplace_predict(x), model.inplace_predict(nan_for(-999, x)))


@pytest.mark.parametrize("batches", [False, True])
@pytest.mark.parametrize("reading", ["marker", "sparse"])
def test_bins_take_the_reading_of_their_ref(device, reading, batches):
    x, y = marked() if reading == "marker" else counts(600)
    rows = {"data": x, "missing": -999} if reading == "marker" else {"data": sparse.csr_matrix(x)}
    train = xgb.QuantileDMatrix(label=y, **rows)
    model = fit(train, device)
    data = Batches(split([0, 99, 600], data=x)) if batches else x
    valid = xgb.QuantileDMatrix(data, ref=train, device=device)
    assert_array_equal(model.predict(valid), model.predict(train))


def test_bins_that_hide_the_marker_are_refused():
    x, y = marked(2000)
    model = fit(xgb.DMatrix(x, y, missing=-999))
    with pytest.raises(XGBoostError, match="missing=-999"):
        model.predict(xgb.QuantileDMatrix(x))


def test_an_estimator_keeps_the_marker_of_a_model_that_it_continues(tmp_path):
    pytest.importorskip("sklearn")
    x, y = marked()
    first = xgb.XGBRegressor(n_estimators=20, missing=-999).fit(x, y)
    second = xgb.XGBRegressor(n_estimators=2).fit(x, y, xgb_model=first)
    second.save_model(tmp_path / "model.json")
    served = xgb.Booster(model_file=tmp_path / "model.json")
    for predicted in (second.predict(x), served.inplace_predict(x)):
        assert_allclose(predicted, y, atol=0.5)


# Sparse zeros


@pytest.mark.parametrize("trip", TRIPS)
def test_zeros_that_were_absent_are_missing_in_dense_rows(device, trip):
    x, y = counts()
    model = TRIPS[trip](fit(xgb.DMatrix(sparse.csr_matrix(x), y), device))
    assert_reads_as(model, x, y, nan_for(0, x), device)
    for form in (sparse.csr_matrix(x), sparse.csc_matrix(x), storing_zeros(x)):
        assert_array_equal(model.inplace_predict(form), model.inplace_predict(x))
        assert_array_equal(model.predict(xgb.DMatrix(form)), model.inplace_predict(x))


@pytest.mark.parametrize("trip", TRIPS)
@pytest.mark.parametrize("columns_with_gaps", [0, 1, 3])
def test_sparse_rows_that_dropped_their_zeros_are_refused(device, trip, columns_with_gaps):
    x, y = counts()
    x[::7, :columns_with_gaps] = np.nan
    model = TRIPS[trip](fit(xgb.DMatrix(x, y), device))
    rows = sparse.csr_matrix(x)
    for use in (
        lambda: model.inplace_predict(rows),
        lambda: model.predict(xgb.DMatrix(rows), pred_contribs=True),
        lambda: model.predict(xgb.QuantileDMatrix(rows)),
        lambda: model.eval(xgb.DMatrix(rows, y)),
        lambda: fit(xgb.DMatrix(rows, y), device, earlier=model),
    ):
        with pytest.raises(XGBoostError, match=r"toarray.*missing=0"):
            use()
    as_missing = model.inplace_predict(nan_for(0, x))
    assert_array_equal(model.inplace_predict(rows, missing=0), as_missing)
    assert_array_equal(without_record(model).inplace_predict(rows), as_missing)
    assert_array_equal(model.inplace_predict(storing_zeros(x)), model.inplace_predict(x))


@pytest.mark.parametrize("form", ["dense", "bins", "batches", "shards", "sparse"])
def test_a_single_zero_among_signed_values_is_recorded(device, form):
    x = np.full((3000, 8), np.nan, np.float32)
    x[:, 0] = np.random.default_rng(4).normal(size=len(x))
    x[-1, 0], y = 0, x[:, 0] < 1
    if form == "batches":
        matrix = xgb.QuantileDMatrix(Batches(split([0, 99, len(x)], data=x, label=y)))
    elif form == "bins":
        matrix = xgb.QuantileDMatrix(x, y)
    else:
        matrix = xgb.DMatrix(storing_zeros(x) if form == "sparse" else x, y)
    model = fit(matrix, f"{device}:0,0" if form == "shards" else device)
    rows = sparse.csr_matrix(np.nan_to_num(x))
    assert_array_equal(model.inplace_predict(rows[:-1]), model.inplace_predict(x[:-1]))
    with pytest.raises(XGBoostError, match="toarray"):
        model.inplace_predict(rows)


def test_a_matrix_that_stores_zeros_is_the_dense_one_and_its_rows_can_come_singly(device):
    x, y = counts()
    x[::3, 1] = np.nan
    rows = storing_zeros(x)
    model = fit(xgb.DMatrix(rows, y), device)
    assert model.save_raw() == fit(xgb.DMatrix(x, y), device).save_raw()
    singly = [model.inplace_predict(rows[[row]])[0] for row in range(60)]
    assert_array_equal(singly, model.inplace_predict(x[:60]))


# An offset


def claims():
    rng = np.random.default_rng(3)
    x, exposure = rng.integers(0, 2, (2000, 1)), rng.uniform(100, 300, 2000)
    return x, rng.poisson(exposure * np.where(x[:, 0], 0.4, 0.1)), np.log(exposure)


@pytest.mark.parametrize("trip", TRIPS)
def test_rows_without_the_offset_get_margins_but_no_values(device, trip):
    x, y, offset = claims()
    train = xgb.DMatrix(x, y, base_margin=offset)
    model = TRIPS[trip](fit(train, device, 80, objective="count:poisson"))
    for use in (
        lambda: model.inplace_predict(x),
        lambda: model.predict(xgb.DMatrix(x)),
        lambda: model.eval(xgb.DMatrix(x, y)),
        lambda: fit(xgb.DMatrix(x, y), device, earlier=model),
    ):
        with pytest.raises(XGBoostError, match="base_margin is not given"):
            use()
    probe = np.array([[0], [1]])
    rates = model.inplace_predict(probe, base_margin=np.zeros(2))
    assert_allclose(rates, [0.1, 0.4], 0.02)
    assert_allclose(model.inplace_predict(probe, predict_type="margin"), np.log(rates), 1e-5)
    assert_allclose(
        model.predict(xgb.DMatrix(probe), pred_contribs=True).sum(1), np.log(rates), 1e-4
    )


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "reg:squarederror"},
        {"objective": "reg:squaredlogerror"},
        {"objective": "binary:logistic"},
        {"objective": "reg:tweedie"},
        {"objective": "multi:softprob", "num_class": 2},
        {"objective": "reg:expectileerror", "expectile_alpha": [0.2, 0.8]},
    ],
    ids=lambda params: params["objective"],
)
def test_the_intercept_beside_an_offset_is_a_margin_of_zero(params):
    x, y, offset = claims()
    width = 2 if len(params) > 1 else 1
    margins = np.tile(offset[:, None] / 9, width)
    model = fit(xgb.DMatrix(x, y > 70, base_margin=margins), **params)
    assert_allclose(
        model.inplace_predict(x, predict_type="margin"),
        model.inplace_predict(x, predict_type="margin", base_margin=0 * margins),
        atol=1e-6,
    )


def test_an_offset_that_comes_with_later_rounds_is_needed_too(device):
    x, y, offset = claims()
    plain = xgb.DMatrix(x, y)
    model = fit(plain, device, objective="count:poisson")
    margins = model.predict(plain, output_margin=True)
    model.update(xgb.DMatrix(x, y, base_margin=offset), 4)
    for use in (model.predict, model.eval):
        with pytest.raises(XGBoostError, match="base_margin is not given"):
            use(plain)
    assert_array_equal(model.predict(plain, output_margin=True, iteration_range=(0, 4)), margins)


def test_a_given_base_score_stands_in_for_the_offset():
    x, y, offset = claims()
    train = xgb.DMatrix(x, y, base_margin=offset)
    before = fit(train, objective="count:poisson", base_score=200)
    after = fit(train, objective="count:poisson")
    expected = after.inplace_predict(x, base_margin=np.full(len(x), np.log(200)))
    after.set_param("base_score", 200)
    for model in (before, after):
        assert_allclose(model.inplace_predict(x), expected, 1e-5)


# Categories that are numbers


def stores(first):
    pandas = pytest.importorskip("pandas")
    number = np.arange(300) % 5
    return pandas.DataFrame({"store": pandas.Categorical(number + first)}), number**2 % 7


@pytest.mark.parametrize("trip", TRIPS)
@pytest.mark.parametrize("first", [1, 0.5])
def test_bare_numbers_are_refused_where_they_could_be_codes_or_values(trip, first):
    frame, y = stores(first)
    train = xgb.DMatrix(frame, y)
    model, values = TRIPS[trip](fit(train)), frame.to_numpy(float)
    for use in (
        lambda: model.inplace_predict(values),
        lambda: model.predict(xgb.DMatrix(values, feature_names=["store"])),
        lambda: model.eval(xgb.DMatrix(values, y, feature_names=["store"])),
        lambda: xgb.QuantileDMatrix(values, ref=train),
    ):
        with pytest.raises(XGBoostError, match="feature_types"):
            use()
    codes, expected = values - first, model.inplace_predict(frame)
    declared = xgb.DMatrix(codes, feature_names=["store"], feature_types=["c"])
    assert_array_equal(model.predict(declared), expected)
    assert_array_equal(without_record(model).inplace_predict(codes), expected)


def test_numbers_that_equal_their_codes_are_accepted_until_training_adds_others():
    frame, y = stores(0)
    model = fit(xgb.DMatrix(frame, y))
    assert_array_equal(model.inplace_predict(frame.to_numpy(float)), model.inplace_predict(frame))
    with pytest.raises(XGBoostError, match="feature_types"):
        fit(xgb.DMatrix(*stores(10)), earlier=model).inplace_predict(frame.to_numpy(float))


# Files


def test_a_saved_record_still_loads():
    """One split, trained on sparse rows with the marker -1 and an offset."""
    model = xgb.Booster(model_file=locations.FIXTURES / "format_2_record.json")
    rows = np.array([[0, 2], [-1, 2], [np.nan, 2], [1, 2]])
    with pytest.raises(XGBoostError, match="base_margin"):
        model.inplace_predict(rows)
    assert_array_equal(model.inplace_predict(rows, base_margin=np.zeros(4)), [8, 8, 8, 2])


def test_a_damaged_record_is_refused():
    document = json.loads(fit(xgb.DMatrix(*counts())).save_raw("json"))
    document["learner"]["attributes"]["isoboost_complete_with_zeros"] = "0,3"
    with pytest.raises(XGBoostError, match="'3' is no feature"):
        xgb.Booster(model_file=json.dumps(document).encode())


def test_xgboost_reads_a_file_with_a_record_and_keeps_it():
    xgboost = import_xgboost()
    x, y = counts()
    offset = np.linspace(0, 1, len(y))
    model = fit(xgb.DMatrix(sparse.csr_matrix(x), y, missing=3, base_margin=offset))
    theirs = xgboost.Booster(model_file=model.save_raw("json"))
    expected = model.inplace_predict(x, predict_type="margin")
    assert_allclose(theirs.inplace_predict(nan_for(0, x), missing=3), expected, atol=1e-5)
    back = xgb.Booster(model_file=theirs.save_raw("json"))
    assert_array_equal(back.inplace_predict(x, predict_type="margin"), expected)


# Bins of other cuts


def test_bins_of_other_cuts_are_refused_at_every_entry_point(device):
    x, y = marked(3000)
    train = xgb.QuantileDMatrix(x[:1500], y[:1500])
    model, other = fit(train, device), xgb.QuantileDMatrix(x[1500:], y[1500:])
    for use in (
        lambda: model.predict(other),
        lambda: model.predict(other, pred_leaf=True),
        lambda: model.predict(other, pred_contribs=True),
        lambda: xgb.interpret.shap_values(model, x[:5], X_background=other),
        lambda: model.eval(other),
        lambda: fit(other, device, earlier=model),
        lambda: fit(other, device, earlier=model, rate_drop=1.0),
    ):
        with pytest.raises(XGBoostError, match="splits inside"):
            use()
    for right, rows in (
        (xgb.QuantileDMatrix(x[1500:], ref=train), x[1500:]),
        (xgb.QuantileDMatrix(x[:1500]), x[:1500]),  # the same cuts, made anew
        (xgb.QuantileDMatrix(x[1500:1700]), x[1500:1700]),  # a bin for each value
    ):
        assert_array_equal(model.predict(right), model.inplace_predict(rows))


def test_an_evaluation_set_with_the_cuts_of_another_max_bin_is_refused():
    x, y = marked(3000)
    train = xgb.DMatrix(x, y)
    evals = [(xgb.QuantileDMatrix(x, y, ref=train, max_bin=7), "valid")]
    with pytest.raises(XGBoostError, match="same max_bin"):
        xgb.train({}, train, 2, evals=evals, verbose_eval=False)
