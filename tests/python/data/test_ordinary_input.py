"""Any feature name, categories of any type, and infinite features."""

import datetime
import decimal
import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost as xgb
from packages import import_xgboost, on
from samples_in_batches import Batches, split

pandas = pytest.importorskip("pandas")

EXACT = {"eta": 1, "lambda": 0, "min_child_weight": 0}
NAMES = ["mass [kg]", "age<18", "bin_(0, 5]", 'a "b" \\ <c>', "]\n["]


def named_model():
    x = np.random.default_rng(0).normal(size=(300, len(NAMES)))
    params = {
        "monotone_constraints": {"age<18": 1},
        "interaction_constraints": [NAMES[:2], NAMES[2:]],
    }
    frame = pandas.DataFrame(x, columns=NAMES)
    return xgb.train(params, xgb.DMatrix(frame, x.sum(1)), 8), frame


@pytest.mark.parametrize("form", ["json", "ubj"])
def test_any_name_survives_a_file_that_xgboost_reads(form):
    model, frame = named_model()
    loaded = xgb.Booster(model_file=model.save_raw(form))
    assert loaded.feature_names == NAMES
    assert_array_equal(loaded.inplace_predict(frame[NAMES[::-1]]), model.inplace_predict(frame))
    theirs = import_xgboost().Booster(model_file=model.save_raw(form))
    assert theirs.feature_names == NAMES
    assert_allclose(theirs.inplace_predict(frame), model.inplace_predict(frame), atol=1e-5)


def test_any_name_can_be_read_back_from_dumps_and_tables():
    model, _ = named_model()
    assert set(model.get_score()) == set(NAMES)
    assert set(model.trees_to_dataframe().Feature) == {*NAMES, "Leaf"}
    roots = [json.loads(tree)["split"] for tree in model.get_dump(dump_format="json")]
    lines = [re.match(r"0:\[(.*)<[^<]*\] yes=", tree) for tree in model.get_dump()]
    assert [json.loads(f'"{line[1]}"') for line in lines] == roots
    assert model.get_split_value_histogram("age<18", as_pandas=False)[:, 1].sum() > 0


def test_any_name_is_drawn_as_it_is():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    model, _ = named_model()
    bars = xgb.plot_importance(model, ax=figure.add_subplot(121))
    tree = xgb.plot_tree(model, ax=figure.add_subplot(122))
    assert {label.get_text() for label in bars.get_yticklabels()} == set(NAMES)
    root = json.loads(model.get_dump(dump_format="json")[0])["split"]
    assert tree.texts[0].get_text().rsplit("<", 1)[0] == root


DAYS = ["2026-01-01", "2026-01-02", "2026-03-01"]
CATEGORIES = {
    "intervals": (pandas.interval_range(0, 3), ["(0, 1]", "(1, 2]", "(2, 3]"]),
    "open intervals": (
        pandas.IntervalIndex.from_breaks([0, 0.5, np.inf], closed="left"),
        ["[0, 0.5)", "[0.5, inf)"],
    ),
    "booleans": ([False, True], [0, 1]),
    "whole floats": ([-1.0, 2.0, 1e10], [-1, 2, 10**10]),
    "floats": ([0.1, 2.0, 1e-9], ["0.1", "2", "1e-09"]),
    "float32": (np.float32([0.1, 2, 1e-9]), ["0.1", "2", "1e-09"]),
    "decimals": ([decimal.Decimal("0.10"), decimal.Decimal("2.00")], ["0.1", "2"]),
    "dates": ([datetime.date.fromisoformat(day) for day in DAYS], DAYS),
    "midnights": (pandas.to_datetime(DAYS), DAYS),
    "zoned times": (
        pandas.to_datetime(["2026-01-01 01:00:00", "2026-01-01 02:30:15"]).tz_localize("Etc/GMT-1"),
        ["2026-01-01", "2026-01-01T01:30:15"],
    ),
    "durations": (pandas.to_timedelta(["1min", "1.5s"]), ["60 s", "1.5 s"]),
    "months": (pandas.period_range("2026-01", periods=2, freq="M"), ["2026-01", "2026-02"]),
    "mixed": ([1, "many"], ["1", "many"]),
}


def categorical_frame(categories):
    codes = np.arange(200) % (len(categories) + 1) - 1
    column = pandas.Categorical.from_codes(codes, categories)
    return pandas.DataFrame({"kind": column}), (codes + 2) ** 2 % 7


@pytest.mark.parametrize("kind", CATEGORIES)
def test_categories_of_any_type_are_matched_by_value(device, kind):
    categories, names = CATEGORIES[kind]
    frame, y = categorical_frame(categories)
    saved = xgb.train({**EXACT, "device": device}, xgb.DMatrix(frame, y), 3).save_raw()
    model = xgb.Booster(model_file=saved)
    (entry,) = model._get_schema()["categories"]
    assert entry.get("strings", entry.get("integers")) == names
    turned = frame.assign(kind=frame.kind.cat.reorder_categories(frame.kind.cat.categories[::-1]))
    assert_allclose(model.inplace_predict(turned), y, atol=1e-4)
    last = frame[frame.kind.cat.codes == 1]
    alone = last.assign(kind=last.kind.cat.remove_unused_categories())
    assert_allclose(model.inplace_predict(alone), y[last.index], atol=1e-4)


@pytest.mark.parametrize("kind", [kind for kind in CATEGORIES if kind not in ("months", "mixed")])
def test_arrow_names_categories_as_pandas_does(kind):
    pyarrow = pytest.importorskip("pyarrow")
    frame, _ = categorical_frame(CATEGORIES[kind][0])
    ours, theirs = xgb.DMatrix(frame), xgb.DMatrix(pyarrow.Table.from_pandas(frame))
    assert theirs._get_schema() == ours._get_schema()
    assert (theirs.get_data() != ours.get_data()).nnz == 0


@pytest.mark.filterwarnings("ignore:`cut` is deprecated")
def test_intervals_of_polars_are_categories():
    polars = pytest.importorskip("polars")
    age = np.arange(90.0)
    frame = polars.DataFrame({"age": polars.Series(age).cut([18, 65])})
    y = (age > 18) & (age <= 65)
    assert_allclose(xgb.train(EXACT, xgb.DMatrix(frame, y), 2).inplace_predict(frame), y, atol=1e-5)


def test_float_categories_that_are_whole_in_one_part_only():
    parts = [categorical_frame(values)[0].dropna() for values in ([1.0, 2.0], [2.0, 2.5])]
    labels = [part.kind.astype(float) for part in parts]
    batches = Batches([{"data": x, "label": y} for x, y in zip(parts, labels, strict=True)])
    first = xgb.train(EXACT, xgb.DMatrix(parts[0], labels[0]), 2)
    continued = xgb.train(EXACT, xgb.DMatrix(parts[1], labels[1]), 2, xgb_model=first)
    assert_allclose(continued.inplace_predict(parts[1]), labels[1], atol=1e-4)
    joined = xgb.train(EXACT, xgb.QuantileDMatrix(batches), 2)
    for part, y in zip(parts, labels, strict=True):
        assert_allclose(joined.inplace_predict(part), y, atol=1e-4)


@pytest.mark.parametrize("rows", [60, 70_000])
@pytest.mark.parametrize("form", ["dense", "bins", "batches", "sparse"])
def test_infinities_are_the_extreme_values_and_not_missing(device, rows, form):
    x = np.random.default_rng(4).uniform(1, 2, (rows, 1)).astype(np.float32)
    x[::5], x[1::5], x[2::5] = np.inf, -np.inf, np.nan
    y = np.select([x == np.inf, x == -np.inf, np.isnan(x)], [5, -3, 40], 0)[:, 0]
    if form == "sparse":
        x = np.hstack([x, np.full((rows, 7), np.nan, np.float32)])
        present = ~np.isnan(x)
        sparse = pytest.importorskip("scipy.sparse")
        matrix = xgb.DMatrix(sparse.csr_matrix((x[present], np.nonzero(present)), x.shape), y)
    elif form == "batches":
        matrix = xgb.QuantileDMatrix(Batches(split([0, 7, rows], device, data=x, label=y)))
    else:
        matrix = (xgb.DMatrix if form == "dense" else xgb.QuantileDMatrix)(on(device, x), y)
    model = xgb.train({**EXACT, "device": device}, matrix, 1)
    loaded = xgb.Booster(model_file=model.save_raw("json"))
    for predicted in (
        model.predict(matrix),
        loaded.predict(matrix),
        loaded.inplace_predict(x),
        loaded.predict(matrix, pred_contribs=True).sum(1),
    ):
        assert_allclose(predicted, y, atol=1e-2)
    assert_allclose(loaded.inplace_predict(x[:5]), y[:5], atol=1e-2)
    assert "Infinity" not in model.save_raw("json").decode()
