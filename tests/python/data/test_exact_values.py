"""Values that float32 would merge stay apart. The oracle is the same rows with small numbers."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost as xgb
from isoboost.core import XGBoostError
from locations import FIXTURES
from packages import import_xgboost, on
from samples import assert_same_model
from samples_in_batches import Batches, split
from thread_workers import on_workers

pd = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 1500
SECOND = 1_700_000_000
# Each rises with the small whole number that it is given.
SCALES = {
    "seconds": lambda n: SECOND + n,
    "int32": lambda n: (SECOND + n).astype(np.int32),
    "negative": lambda n: n - SECOND,
    "ids": lambda n: 2**62 + n,
    "uint64": lambda n: np.uint64(2**63) + n.astype(np.uint64),
    "half seconds": lambda n: SECOND + n / 2,
    "latitude": lambda n: 47.6 + n * 1e-8,
    "around one": lambda n: 1 + (n - 50) * 1e-12,
}


def small(levels=100, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(1, levels, (ROWS, 2))
    return x, np.sin(x[:, 0] * 20 / levels) + (x[:, 1] % 7 == 0) + rng.normal(size=ROWS) / 10


def fit(matrix, device="cpu", rounds=6, earlier=None, **params):
    return xgb.train({"device": device, **params}, matrix, rounds, xgb_model=earlier)


def expected(x, y, later=None, **params):
    return fit(xgb.DMatrix(x, y), **params).inplace_predict(x if later is None else later)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("kind", [xgb.DMatrix, xgb.QuantileDMatrix])
def test_they_are_learnt_as_small_numbers_are(device, scale, kind):
    x, y = small()
    later = np.random.default_rng(1).integers(0, 130, (400, 2))
    wide, wide_later = on(device, SCALES[scale](x)), on(device, SCALES[scale](later))
    matrix = kind(wide, y)

    model = fit(matrix, device)

    assert_same_model(model, fit(xgb.DMatrix(SCALES[scale](x), y)))
    assert_array_equal(model.predict(matrix), expected(x, y))
    want = expected(x, y, later)
    assert model.inplace_predict(wide_later).tolist() == want.tolist()
    assert_array_equal(model.predict(xgb.DMatrix(wide_later)), want)
    assert_array_equal(model.predict(xgb.QuantileDMatrix(wide_later, ref=matrix)), want)


@pytest.mark.parametrize("offset", [2**62, 2**63])
def test_python_integers_keep_all_their_bits(offset):
    x, y = small()
    wide = x.astype(object) + offset

    assert_array_equal(fit(xgb.DMatrix(wide, y)).inplace_predict(wide), expected(x, y))


def test_more_values_than_bins_get_the_quantiles_of_small_numbers(device):
    x, y = small(levels=3000)

    model = fit(xgb.DMatrix(on(device, SECOND + x), y), device)

    assert_array_equal(model.inplace_predict(SECOND + x), expected(x, y))


@pytest.mark.parametrize("spread", [1e-3, 1, 1e9])
def test_ordinary_float64_gives_the_model_of_its_float32_copy(device, spread):
    rng = np.random.default_rng(2)
    x = spread * np.column_stack([rng.normal(size=ROWS), rng.integers(0, 9, ROWS) / 10])
    y = x.sum(axis=1) / spread

    model = fit(xgb.DMatrix(on(device, x), y), device)

    assert_same_model(model, fit(xgb.DMatrix(x.astype(np.float32), y)))


def test_rounding_errors_of_float64_are_not_split(device):
    x, y = small()
    rebate = np.array([0, 0.3, 0.1 + 0.2, 100.3 - 100])[x[:, :1] % 4]

    model = fit(xgb.DMatrix(on(device, rebate), y), device)

    assert_same_model(model, fit(xgb.DMatrix(rebate.astype(np.float32), y)))


def as_csv(frame, folder):
    frame.to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


@pytest.mark.parametrize(
    "form",
    [
        lambda frame, _: frame,
        lambda frame, _: frame.astype("Int64"),
        lambda frame, _: frame.to_numpy(object),
        lambda frame, _: np.ma.masked_invalid(frame.to_numpy()),
        lambda frame, _: pytest.importorskip("pyarrow").table(frame.astype("Int64")),
        lambda frame, _: pytest.importorskip("polars").DataFrame(frame.astype("Int64")),
        lambda frame, _: sparse.csr_array(frame.fillna(0).to_numpy()),
        lambda frame, _: sparse.csc_array(frame.fillna(0).to_numpy(np.int64)),
        lambda frame, _: sparse.coo_array(frame.fillna(0).to_numpy()),
        as_csv,
    ],
)
def test_every_form_with_gaps_keeps_them(device, form, tmp_path):
    x, y = small()
    x = np.where(np.random.default_rng(3).random(x.shape) < 0.2, np.nan, x)
    x[np.isnan(x).all(axis=1)] = 1
    matrix = xgb.DMatrix(form(pd.DataFrame(SECOND + x, columns=["a", "b"]), tmp_path), y)

    assert_array_equal(fit(matrix, device).predict(matrix), expected(x, y))


def test_sparse_rows_of_many_columns_keep_them(device):
    x, y = small()
    padding = sparse.csr_array((ROWS, 500))
    rows = sparse.hstack([sparse.csr_array(SECOND + x), padding], format="csr")

    model = fit(xgb.DMatrix(rows, y), device)

    assert_array_equal(model.inplace_predict(rows), expected(x, y))


def test_infinities_and_a_marker_stand_beside_them(device):
    x, y = small()
    x = np.select([x < 5, x > 95, x == 50], [-np.inf, np.inf, np.nan], x)
    wide = np.where(np.isnan(x), -1, SECOND + x)

    model = fit(xgb.DMatrix(on(device, wide), y, missing=-1), device)

    loaded = xgb.Booster(model_file=model.save_raw("json"))
    assert_array_equal(model.inplace_predict(wide), expected(x, y))
    assert_array_equal(loaded.inplace_predict(wide), expected(x, y))


def test_batches_slices_files_and_shards_give_one_model(device, tmp_path):
    x, y = small()
    order = np.argsort(x[:, 0])  # so that each part has other values
    x, y = SECOND + x[order], y[order]
    whole = fit(xgb.DMatrix(x, y))
    xgb.DMatrix(x, y).save_binary(tmp_path / "m")
    twice = xgb.DMatrix(on(device, np.vstack([x + 500, x])), np.tile(y, 2))
    batches = split([0, 1, 700, ROWS], device, data=x, label=y)

    for matrix in (
        xgb.QuantileDMatrix(Batches(batches)),
        xgb.DMatrix(Batches(batches)),
        xgb.DMatrix(tmp_path / "m"),
        twice.slice(np.arange(ROWS, 2 * ROWS)),
    ):
        assert_same_model(fit(matrix, device), whole)
        assert_same_model(fit(matrix, f"{device}:0,0,0"), whole)


@pytest.mark.parametrize("kind", [xgb.DMatrix, xgb.QuantileDMatrix])
def test_workers_give_the_model_of_one(device, kind):
    x, y = small()
    x, bounds = SECOND + x, [0, 0, 1, 600, ROWS]
    x[0] = SECOND  # which float32 holds, so that this worker sees no rounding

    def work(rank):
        own = slice(*bounds[rank : rank + 2])
        return fit(kind(x[own], y[own]), device)

    for future in on_workers(4, work):
        assert_same_model(future.result(), fit(xgb.DMatrix(x, y)))


def test_a_row_of_weight_zero_sets_no_threshold(device):
    x, y = small()
    kept = x[:, 0] % 3 > 0

    model = fit(xgb.DMatrix(SECOND + x, y, weight=kept), device)

    assert_array_equal(model.inplace_predict(SECOND + x), expected(x[kept], y[kept], x))


@pytest.mark.parametrize(
    "trip",
    [
        lambda model: xgb.Booster(model_file=model.save_raw("json")),
        lambda model: xgb.Booster(model_file=model.save_raw("ubj")),
        lambda model: pickle.loads(pickle.dumps(model)),
        lambda model: model[:3],
    ],
)
@pytest.mark.parametrize("scale", ["ids", "latitude"])
def test_a_saved_model_predicts_and_trains_on_alike(device, trip, scale):
    x, y = small()
    wide = SCALES[scale](x)

    loaded = trip(fit(xgb.DMatrix(wide, y), device, 3))

    assert_array_equal(loaded.inplace_predict(wide), expected(x, y, rounds=3))
    assert_same_model(fit(xgb.DMatrix(wide, y), device, 3, loaded), fit(xgb.DMatrix(wide, y)))


def test_training_on_with_other_rows_adds_their_values(device):
    (x, y), (later, later_y) = small(), small(200, seed=4)

    def both(offset):
        first = fit(xgb.DMatrix(offset + x, y), device)
        matrix, log = xgb.DMatrix(offset + later, later_y), {}
        evals = [(xgb.DMatrix(offset + x, y), "first")]
        model = xgb.train(
            {"device": device},
            matrix,
            4,
            xgb_model=first,
            evals=evals,
            evals_result=log,
            verbose_eval=False,
        )
        return model.predict(matrix).tolist(), log

    assert both(SECOND) == both(0)


def test_explanations_and_cross_validation_see_them(device):
    x, y = small()

    def results(offset):
        matrix = xgb.DMatrix(offset + x, y)
        model = fit(matrix, device)
        table = xgb.cv({"device": device}, matrix, 3, as_pandas=False)
        return (
            model.predict(matrix, pred_contribs=True),
            model.predict(matrix, pred_leaf=True),
            table,
        )

    wide, plain = results(SECOND), results(0)
    assert_allclose(wide[0], plain[0], atol=1e-5)
    assert_array_equal(wide[1], plain[1])
    assert wide[2] == plain[2]


def test_dumps_have_every_digit():
    x = SECOND + np.arange(60).reshape(-1, 1)
    model = fit(xgb.DMatrix(x, x >= SECOND + 31), rounds=1, max_depth=1)

    assert "[f0<1700000031]" in model.get_dump()[0]
    assert json.loads(model.get_dump(dump_format="json")[0])["split_condition"] == SECOND + 31
    assert model.trees_to_dataframe()["Split"][0] == SECOND + 31


def test_xgboost_reads_the_file_as_well_as_float32_allows():
    xgboost = import_xgboost()
    x, y = small(levels=1000)
    model = fit(xgb.DMatrix(SECOND + x, y))
    # SECOND is a float32, and those near it are 128 apart. These are the highest values of each.
    highest = SECOND + x // 128 * 128 + 63

    theirs = xgboost.Booster(model_file=model.save_raw("json")).inplace_predict(highest)

    assert_allclose(theirs, model.inplace_predict(highest), atol=1e-6)


def test_a_matrix_that_has_lost_the_digits_is_refused():
    x, y = small()
    wide = SCALES["latitude"](x)
    model, later = fit(xgb.DMatrix(wide, y)), np.vstack([wide, [0.1, 0.1]])

    with pytest.raises(XGBoostError, match=r"between values that float32 merges.*inplace_predict"):
        model.predict(xgb.DMatrix(later))
    assert_array_equal(model.inplace_predict(later)[:-1], expected(x, y))


def test_a_damaged_record_is_refused():
    x, y = small()
    document = json.loads(fit(xgb.DMatrix(SECOND + x, y)).save_raw("json"))
    document["learner"]["attributes"]["isoboost_exact_thresholds"] = "0:0:1"

    with pytest.raises(XGBoostError, match="exact thresholds are damaged at"):
        xgb.Booster(model_file=json.dumps(document).encode())


def test_files_of_format_2_still_load():
    """Four seconds in a row, labelled 2, 2, 8 and 8, and one split of them."""
    model = xgb.Booster(model_file=FIXTURES / "format_2_exact.json")
    matrix = xgb.DMatrix(FIXTURES / "format_2_exact.matrix")

    assert model.predict(matrix).tolist() == [2, 2, 8, 8]
    assert model.inplace_predict(np.array([[SECOND + 2.0]])).tolist() == [8]
