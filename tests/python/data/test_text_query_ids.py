"""Query ids that are text act as their ranks in sorted order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import isoboost
from isoboost import metrics
from isoboost.core import XGBoostError
from samples_in_batches import Batches, model

RNG = np.random.default_rng(0)
TEXTS = RNG.choice(
    ["q10", "q9", "", "Zoë", "nan", "007", "7", "a longer query's text"], 120
).tolist()
NUMBERS = np.unique(TEXTS, return_inverse=True)[1]
X, Y, WEIGHT = RNG.normal(size=(120, 3)), RNG.integers(0, 3, 120), np.arange(1.0, 9)
RANKER = {"objective": "rank:ndcg", "lambdarank_pair_method": "mean"}


def polars():
    return pytest.importorskip("polars")


def arrow():
    return pytest.importorskip("pyarrow")


CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "bytes": lambda ids: [text.encode() for text in ids],
    "numpy": np.array,
    "numpy column": lambda ids: np.array(ids)[:, None],
    "numpy objects": lambda ids: np.array(ids, object),
    "pandas": pd.Series,
    "pandas string": lambda ids: pd.Series(ids, dtype="string"),
    "pandas index": pd.Index,
    "pandas frame": lambda ids: pd.DataFrame({"id": ids}),
    "pandas categories": lambda ids: pd.Series(pd.Categorical(ids, ["x", *dict.fromkeys(ids)])),
    "polars": lambda ids: polars().Series(ids),
    "polars frame": lambda ids: polars().DataFrame({"id": ids}),
    "polars categories": lambda ids: polars().Series(ids, dtype=polars().Categorical),
    "arrow": lambda ids: arrow().chunked_array([ids[:9], ids[9:]]),
    "arrow table": lambda ids: arrow().table({"id": ids}),
    "arrow dictionary": lambda ids: arrow().array(ids).dictionary_encode(),
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_any_container_of_text_gives_the_queries(container):
    qid, later = container(TEXTS), isoboost.DMatrix(X)
    later.set_info(qid=qid)

    for matrix in (later, isoboost.DMatrix(X, qid=qid), isoboost.QuantileDMatrix(X, qid=qid)):
        assert_array_equal(matrix.get_uint_info("qid"), NUMBERS)
    assert_array_equal(*(metrics.ndcg(Y, X[:, 0], qid=q, per_query=True) for q in (qid, NUMBERS)))


@pytest.mark.parametrize(
    "kind", [isoboost.DMatrix, isoboost.QuantileDMatrix, isoboost.ExtMemQuantileDMatrix]
)
def test_a_query_spans_batches_and_keeps_its_weight(device, kind):
    batches = [
        {
            "data": X[rows],
            "label": Y[rows],
            "qid": TEXTS[rows],
            "weight": WEIGHT[np.unique(NUMBERS[rows])],
        }
        for rows in (slice(0, 3), slice(3, 3), slice(3, 8), slice(8, None))
    ]

    matrix = kind(Batches(batches))

    assert_array_equal(matrix.get_uint_info("qid"), NUMBERS)
    assert_array_equal(matrix.get_weight(), WEIGHT)
    whole = isoboost.DMatrix(X, Y, qid=NUMBERS, weight=WEIGHT)
    assert model(matrix, device, **RANKER) == model(whole, **RANKER)


@pytest.mark.parametrize("kind", [isoboost.DMatrix, isoboost.QuantileDMatrix])
@pytest.mark.parametrize(
    "rising", [["8", "9", "10", "11"], ["q8", "q9", "q10", "q11"], ["7", "8", "9", "007"]]
)
def test_files_as_batches_keep_their_own_queries(kind, rising, tmp_path):
    numbers, batches = [[2, 0, 2], [3, 1, 2, 3]], []
    for part, own in enumerate(numbers):
        path = tmp_path / f"{part}.csv"
        rows = [f"{row},{rising[query]},{query + 1}" for row, query in enumerate(own)]
        path.write_text("\n".join(["x,query,weight", *rows]))
        batches.append({"data": f"{path}?qid_column=query&weight_column=weight"})

    matrix = kind(Batches(batches))

    assert_array_equal(matrix.get_uint_info("qid"), np.concatenate(numbers))
    assert_array_equal(matrix.get_weight(), [1, 2, 3, 4])
    assert_array_equal(kind(batches[1]["data"]).get_weight(), [2, 3, 4])


def test_cross_validation_makes_the_same_folds():
    tables = [isoboost.cv(RANKER, isoboost.DMatrix(X, Y, qid=q), 2) for q in (TEXTS, NUMBERS)]

    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("library", [lambda: pd, polars], ids=["pandas", "polars"])
def test_a_ranker_holds_out_and_scores_queries_of_a_text_column(library):
    def outcome(qid):
        frame = library().DataFrame({"a": X[:, 0], "qid": qid})
        ranker = isoboost.XGBRanker(
            n_estimators=3, early_stopping_rounds=2, validation_fraction=0.3
        )
        ranker.fit(frame, Y, sample_weight=WEIGHT, verbose=False)
        return ranker.get_booster().save_raw(), ranker.score(frame, Y)

    assert outcome(TEXTS) == outcome(NUMBERS)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ["a", None, "b"],
        lambda: ["a", np.nan, "b"],
        lambda: ["1", 1, "b"],
        lambda: ["a", b"a", "b"],
        lambda: np.ma.array(["a", "a", "b"], mask=[0, 1, 0]),
        lambda: pd.Series(["a", None, "b"], dtype="string"),
        lambda: pd.Series(["a", None, "b"], dtype="category"),
        lambda: polars().Series(["a", None, "b"]),
        lambda: arrow().array(["a", None, "b"]).dictionary_encode(),
        lambda: arrow().chunked_array([arrow().array(["a", None, "b"]).dictionary_encode()]),
    ],
)
def test_a_missing_id_or_one_of_another_kind_is_refused(make):
    with pytest.raises(XGBoostError, match=r"qid\[1\] is .* other ids are str"):
        isoboost.DMatrix(X[:3], qid=make())


def test_batches_must_agree():
    def batches(*fields):
        return Batches([{"data": X[:1], **each} for each in fields])

    with pytest.raises(XGBoostError, match="str in one batch, but numbers in another"):
        isoboost.DMatrix(batches({"qid": ["a"]}, {"qid": [0]}))
    with pytest.raises(XGBoostError, match="for qid 'a', but a query has one weight"):
        isoboost.DMatrix(batches({"qid": ["a"], "weight": [1]}, {"qid": ["a"], "weight": [2]}))
    with pytest.raises(XGBoostError, match="other data"):
        isoboost.DMatrix(Batches(lambda number: [{"data": X[:1], "qid": [f"q{number}"]}]))
