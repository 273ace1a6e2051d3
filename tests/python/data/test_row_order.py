"""A field whose pandas index is that of the features in another order is refused."""

import numpy as np
import pytest

import isoboost
from isoboost._input.row_order import IndexDigest
from isoboost.core import XGBoostError
from samples import assert_same_model, integers

pd = pytest.importorskip("pandas")

X = pd.DataFrame(integers(1, (60, 2), 50), columns=["a", "b"])
Y = X["a"] % 3 + 1
SORTED = X.sort_values("b")
REFUSAL = "has the index of the features in another order"
FIELDS = ["label", "weight", "base_margin", "qid", "label_lower_bound", "label_upper_bound"]


class OneBatch(isoboost.DataIter):
    def __init__(self, **batch):
        self.batch = batch

    def reset(self):
        self.left = [self.batch]

    def next(self, input_data):
        if more := bool(self.left):
            input_data(**self.left.pop())
        return more


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("kind", [isoboost.DMatrix, isoboost.QuantileDMatrix])
def test_each_field_of_a_matrix_is_checked(kind, field):
    for build in (
        lambda: kind(SORTED, **{field: Y}),
        lambda: kind(SORTED).set_info(**{field: Y.to_frame()}),
        lambda: kind(OneBatch(data=SORTED, **{field: Y})),
    ):
        with pytest.raises(XGBoostError, match=f"{field} {REFUSAL}"):
            build()


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"row {i}" for i in range(60)]),
        pd.Index(np.arange(60) // 2),
        pd.date_range("2020-01-01", periods=60),
        pd.MultiIndex.from_product([list("abc"), range(20)]),
    ],
    ids=["text", "repeats", "dates", "levels"],
)
def test_any_kind_of_index_is_checked(index):
    with pytest.raises(XGBoostError, match=REFUSAL):
        isoboost.DMatrix(X.set_axis(index), Y.set_axis(index)[::-1])


def test_the_same_index_an_unrelated_one_or_none_pairs_by_position():
    y = Y.loc[SORTED.index]
    expected = isoboost.train({}, isoboost.DMatrix(SORTED, y.to_numpy()), 1)

    for label in (y, y.set_axis(range(1, 61))):
        assert_same_model(isoboost.train({}, isoboost.DMatrix(SORTED, label), 1), expected)


def test_a_predictions_base_margin_is_checked():
    model = isoboost.train({}, isoboost.DMatrix(X, Y, base_margin=Y), 1)

    with pytest.raises(XGBoostError, match=f"base_margin {REFUSAL}"):
        model.inplace_predict(SORTED, base_margin=Y)


def test_feature_weights_must_be_in_the_order_of_the_columns():
    weights = pd.Series({"a": 1.0, "b": 3.0})

    matrix = isoboost.DMatrix(X, feature_weights=weights)

    assert matrix.get_float_info("feature_weights").tolist() == [1, 3]
    with pytest.raises(XGBoostError, match="feature_weights has the names"):
        isoboost.DMatrix(X, feature_weights=weights[::-1])


def test_digests_of_partitions_join_to_that_of_the_whole():
    parts = [SORTED.index[:7], SORTED.index[7:7], SORTED.index[7:]]

    assert IndexDigest.joined(map(IndexDigest.of, parts)) == IndexDigest.of(SORTED.index)


@pytest.mark.parametrize("name", ["XGBRegressor", "XGBClassifier", "XGBRFClassifier"])
def test_estimators_check_their_rows_evaluation_sets_and_scores(name):
    pytest.importorskip("sklearn")
    model = getattr(isoboost, name)(n_estimators=1, validation_fraction=0.2)
    y = Y.loc[SORTED.index]

    for words, call in (
        ("y", lambda: model.fit(SORTED, Y)),
        ("sample_weight", lambda: model.fit(SORTED, y, sample_weight=Y)),
        (r"y of eval_set\[1\]", lambda: model.fit(X, Y, eval_set=[(X, Y), (SORTED, Y)])),
        ("y", lambda: model.fit(X, Y, verbose=False).score(SORTED, Y)),
        ("sample_weight", lambda: model.score(SORTED, y, sample_weight=Y)),
    ):
        with pytest.raises(XGBoostError, match=f"^{words} {REFUSAL}"):
            call()


def test_a_ranker_checks_ids_that_are_text():
    pytest.importorskip("sklearn")
    model, qid = isoboost.XGBRanker(n_estimators=1), (X["b"] % 4).map("query {}".format)

    with pytest.raises(XGBoostError, match=f"qid {REFUSAL}"):
        model.fit(SORTED, Y.loc[SORTED.index], qid=qid)
    with pytest.raises(XGBoostError, match=f"qid {REFUSAL}"):
        model.fit(X, Y, qid=qid).score(SORTED, Y.loc[SORTED.index], qid=qid)
