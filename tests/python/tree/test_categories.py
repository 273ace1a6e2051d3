"""Where categories without training rows go, and which categories a default split may group."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from packages import import_xgboost
from samples import assert_same_model, integers, trees_of

STUMP = {"max_depth": 1, "eta": 1, "lambda": 0, "base_score": 0}
SPLITS = {
    "default": {},
    "one-against-rest": {"max_cat_to_onehot": 2**32 - 1},
    "partition": {"max_cat_to_onehot": 1},
}
each_split = pytest.mark.parametrize("split", SPLITS.values(), ids=SPLITS)


def coded(codes, y=None, **options):
    x = np.array(codes, dtype=float).reshape(len(codes), -1)
    return isoboost.DMatrix(x, y, feature_types=["c"] * x.shape[1], **options)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def towns(rows=6000, count=2000):
    """A frame with a few large towns and many tiny ones, and labels of x, town and noise."""
    rng = np.random.default_rng(0)
    town = rng.zipf(1.3, rows) % count
    frame = pd.DataFrame({"x": rng.normal(size=rows), "town": pd.Categorical(town.astype(str))})
    return frame, frame.x.to_numpy() + rng.normal(size=count)[town] + 0.3 * rng.normal(size=rows)


@each_split
@pytest.mark.parametrize("heavy", [-5, 5])
@pytest.mark.parametrize("codes", [(0, 1), (1, 0)])
def test_a_code_without_rows_goes_with_most_of_the_weight(device, split, heavy, codes):
    x, y, weight = [codes[0], codes[1], codes[1]], [heavy, 0, 0], [7, 1, 1]

    model = isoboost.train({**STUMP, **split, "device": device}, coded(x, y, weight=weight), 1)

    assert_array_equal(model.predict(coded([codes[1], codes[1] + 0.7])), 0)
    assert_array_equal(model.predict(coded([codes[0], 2, 9999, -1, 1e9, np.nan])), heavy)


@each_split
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("outputs", [1, 2])
def test_a_category_absent_from_a_node_goes_with_most_of_its_weight(device, split, sign, outputs):
    x = [[0, 0]] * 5 + [[0, 1]] * 2 + [[1, 0], [1, 1], [1, 2], [1, 3]]
    y = sign * np.array([1] * 5 + [4] * 2 + [100] * 4)
    params = {**STUMP, **split, "max_depth": 2, "multi_strategy": "multi_output_tree"}

    model = isoboost.train({**params, "device": device}, coded(x, np.tile(y, (outputs, 1)).T), 1)

    assert_array_equal(model.predict(coded([[0, 0], [0, 2], [0, 3]])), sign)


@each_split
def test_missing_values_keep_their_learnt_side_apart_from_unseen_codes(device, split):
    x, y = [0, 0, 0, 2, 2, 1, np.nan], [0, 0, 0, 0, 0, 8, 8]

    model = isoboost.train({**STUMP, **split, "device": device}, coded(x, y), 1)

    assert_array_equal(model.predict(coded([0, 1, np.nan, 3])), [0, 8, 8, 0])


@each_split
@pytest.mark.parametrize(("missing_rows", "absent"), [(1, 0), (9, 8)])
def test_a_split_of_missing_values_alone_lists_some_category(device, split, missing_rows, absent):
    """XGBoost refuses an empty list. Code 2 has no weight, so it has a bin but no gradient."""
    x, y = [0, 0, 1, 1, 2, np.nan], [0, 0, 0, 0, 99, 8]
    data = coded(x, y, weight=[1, 1, 1, 1, 0, missing_rows])

    model = isoboost.train({**STUMP, **split, "device": device}, data, 1)

    assert trees_of(model)[0]["categories"]
    assert_array_equal(model.predict(coded([0, 1, np.nan, 2])), [0, 0, 8, absent])


@each_split
def test_listing_unused_categories_changes_no_prediction(device, split):
    frame, y = towns()
    listed, later = frame[:4000], frame[4000:]
    bare = listed.assign(town=listed.town.cat.remove_unused_categories())
    new = ~later.town.isin(bare.town).to_numpy()

    models = [
        isoboost.train({**split, "device": device}, isoboost.DMatrix(rows, y[:4000]), 30)
        for rows in (listed, bare)
    ]

    predictions = models[0].inplace_predict(later)
    with pytest.warns(UserWarning, match="has not seen"):
        assert_array_equal(predictions, models[1].inplace_predict(later))
    assert new.sum() > 100
    assert rmse(predictions[new], y[4000:][new]) < 1.3  # x alone gives 1.04


@each_split
def test_later_batches_and_xgboost_treat_absent_categories_alike(split):
    frame, y = towns()
    model = None
    for batch in (slice(0, 2000), slice(2000, 4000)):
        model = isoboost.train(split, isoboost.DMatrix(frame[batch], y[batch]), 15, xgb_model=model)
    new = frame[4000:][~frame.town[4000:].isin(frame.town[:4000])]

    predictions = model.inplace_predict(new)

    assert_array_equal(
        predictions, model.inplace_predict(new.assign(town=new.town.where(new.x > 9)))
    )
    peer = import_xgboost().Booster(model_file=model.save_raw())
    assert_allclose(peer.inplace_predict(new), predictions, atol=1e-5)


@pytest.mark.parametrize("names", [["b", "c", "d", "a"], [5, 7, 9, -300]])
@pytest.mark.parametrize("matrix", [isoboost.DMatrix, isoboost.QuantileDMatrix])
@pytest.mark.filterwarnings("ignore:.*has not seen")
def test_a_later_batch_teaches_the_categories_that_it_brings(device, names, matrix):
    def batch(values):
        return pd.DataFrame({"kind": pd.Categorical(values * 20)})

    params = {"eta": 1, "lambda": 0, "device": device}
    first = isoboost.train(params, matrix(batch([*names[:3], None]), [0, 0, 8, 8] * 20), 1)
    later = batch([names[3], names[0], None])

    longer = isoboost.train(params, matrix(later, [-4, 0, 8] * 20), 1, xgb_model=first)

    assert_array_equal(longer[:1].inplace_predict(later), first.inplace_predict(later))
    assert_allclose(longer.inplace_predict(later), [-4, 0, 8] * 20, atol=1e-5)
    peer = import_xgboost().Booster(model_file=longer.save_raw())
    assert_allclose(peer.inplace_predict(later), [-4, 0, 8] * 20, atol=1e-5)


def test_cross_validation_is_not_ruined_by_a_column_of_near_unique_codes(device):
    group = integers(1, 900, 2)
    y = integers(2, 900, 100) < np.where(group, 75, 15)
    data = coded(np.column_stack([group, integers(3, 900, 1500)]), y)
    params = {"objective": "binary:logistic", "eval_metric": "error", "device": device}

    table = isoboost.cv(params, data, 50, as_pandas=False)

    assert table["test-error-mean"][-1] < 0.25  # at best 0.2


@pytest.mark.parametrize(("rows", "count", "listed"), [(99, 9, 1), (101, 9, 4), (101, 8, 1)])
@pytest.mark.parametrize("objective", ["reg:squarederror", "count:poisson"])
def test_groups_need_a_hundred_rows_and_over_eight_categories(
    device, rows, count, listed, objective
):
    codes = np.arange(count)
    labels = np.where(codes % 2, 300, 100)
    params = {"objective": objective, "max_depth": 1, "base_score": 200, "device": device}
    if objective == "count:poisson":
        labels = np.where(codes % 2, 200.1, 199.9)  # so that the hessians are nearly equal

    repeated = isoboost.train(params, coded(codes.repeat(rows), labels.repeat(rows)), 1)
    weighted = isoboost.train(params, coded(codes, labels, weight=[rows] * count), 1)

    assert len(trees_of(repeated)[0]["categories"]) == listed
    assert trees_of(weighted)[0]["categories"] == trees_of(repeated)[0]["categories"]


def test_the_default_beats_each_fixed_rule_where_that_rule_is_weak():
    def loss(split, rows, count):
        rng = np.random.default_rng(1)
        codes, x = rng.integers(0, count, 2 * rows), rng.normal(size=2 * rows)
        y = x + 0.3 * rng.normal(size=count)[codes] + rng.normal(size=2 * rows)
        frame = pd.DataFrame({"x": x, "code": pd.Categorical(codes)})
        data = isoboost.DMatrix(frame[:rows], y[:rows])
        model = isoboost.train({**SPLITS[split], "eta": 0.1, "max_depth": 3}, data, 40)
        return rmse(model.inplace_predict(frame[rows:]), y[rows:])

    assert loss("default", 2000, 500) < 0.97 * loss("partition", 2000, 500)
    assert loss("default", 50_000, 200) < 0.98 * loss("one-against-rest", 50_000, 200)


@pytest.mark.parametrize("limit", [1, 8, 13])
def test_an_explicit_limit_gives_the_splits_of_xgboost(limit):
    xgboost = import_xgboost()
    x = np.column_stack([integers(1, 3000, 7), integers(2, 3000, 12)]).astype(float)
    y = np.sin(3 * x[:, 0]) + np.cos(x[:, 0] * x[:, 1]) + integers(3, 3000, 1000) / 500
    x[::9, 1] = np.nan
    params = {"max_cat_to_onehot": limit, "max_depth": 3}

    ours, theirs = (
        library.train(params, library.DMatrix(x, y, feature_types=["c", "c"]), 3).inplace_predict(x)
        for library in (isoboost, xgboost)
    )

    assert_allclose(ours, theirs, atol=1e-5)


@each_split
def test_a_copy_of_a_booster_keeps_its_kind_of_split(split):
    data = coded(integers(1, 2000, 30) // 2 * integers(2, 2000, 2), integers(1, 2000, 30) % 4)
    first = isoboost.train(split, data, 1)
    copy = isoboost.Booster(model_file=first.save_raw())
    copy.load_config(first.save_config())

    copy.update(data, 1)

    assert_same_model(copy, isoboost.train(split, data, 2))
