"""Any batching gives the matrix of the whole data, in memory or outside it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import isoboost as xgb
from isoboost.core import XGBoostError
from samples import assert_same_cuts
from samples_in_batches import Batches, model, split

KINDS = [xgb.DMatrix, xgb.QuantileDMatrix, xgb.ExtMemQuantileDMatrix]


def awkward_columns(rng, rows):
    normal = rng.normal(size=rows)
    chance = rng.random(rows)
    columns = [
        normal,
        np.sort(normal),  # no batch is typical
        np.where(chance < 0.9, 0, normal),  # heavy values, which take further rounds
        np.where(chance < 0.3, 1.5, np.where(chance < 0.6, -0.0, normal)),
        np.where(chance < 0.7, np.floor(-np.log2(rng.random(rows))), normal),
        np.where(chance < 0.2, np.nan, rng.integers(0, 256, rows)),  # one value too many
        rng.integers(0, 256, rows),
        1 + rng.integers(0, 2**16, rows) * 2.0**-23,  # neighbouring floats
        np.sign(normal) * 10 ** rng.uniform(-44, 38, rows),
        np.where(np.arange(rows) == rows - 1, np.nan, normal),
        np.full(rows, np.nan),
    ]
    return np.column_stack(columns).astype(np.float32)


@pytest.mark.parametrize(
    ("weighting", "max_bin"),
    [("none", 256), ("none", 2), ("rising", 256), ("wild", 700), ("zero", 17), ("late", 64)],
)
def test_cuts_from_batches_are_those_of_the_whole(device, weighting, max_bin):
    rows = 45_000  # more values than a pass has cells
    rng = np.random.default_rng(max_bin)
    arrays = {"data": awkward_columns(rng, rows)}
    if weighting != "none":
        arrays["weight"] = {
            "rising": np.geomspace(1e-3, 1e3, rows),
            "wild": rng.pareto(0.5, rows) * (rng.random(rows) < 0.8),
            "zero": np.zeros(rows),
            "late": np.arange(rows) > 40_000,
        }[weighting]
    bounds = [0, 0, 1, 700, 701, 800, 800, 38_000, 39_000, rows]
    batches = Batches(split(bounds, device, **arrays))

    matrix = xgb.QuantileDMatrix(batches, max_bin=max_bin)

    whole = xgb.QuantileDMatrix(**arrays, max_bin=max_bin)
    assert_same_cuts(matrix, whole)
    assert matrix.num_nonmissing() == np.count_nonzero(~np.isnan(arrays["data"]))
    assert (2 if weighting == "zero" else 3) <= batches.passes <= 5


@pytest.mark.gpu
@pytest.mark.parametrize("order", ["C", "F"])
def test_very_long_columns_get_the_cuts_of_the_cpu(order):
    """A GPU sorts these one by one, in batches that depend on the table's width."""
    rng = np.random.default_rng(0)
    rows = 2**22 + 3
    x = np.asarray(rng.standard_normal((rows, 25), np.float32), order=order)
    x[:, :11] = awkward_columns(rng, rows)
    expected = xgb.QuantileDMatrix(x)

    assert_same_cuts(xgb.QuantileDMatrix(x, device="cuda"), expected)
    batches = Batches(split([0, 1, rows], "cuda", data=x))
    assert_same_cuts(xgb.QuantileDMatrix(batches), expected)


def test_few_distinct_values_take_two_passes():
    x = np.random.default_rng(0).integers(0, 3000, (9000, 2))
    batches = Batches(split([0, 4000, 9000], data=x))
    assert_same_cuts(xgb.QuantileDMatrix(batches), xgb.QuantileDMatrix(x))
    assert batches.passes == 2


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("columns", "max_bin"),
    [(3, 256), (35, 264), (133, 256)],  # one tile; two of two-byte bins; two pairs and one alone
)
def test_any_batching_gives_the_model_of_the_whole(device, kind, columns, max_bin):
    rng = np.random.default_rng(columns)
    x = rng.normal(size=(700, columns)).round(2)
    arrays = {
        "data": np.asfortranarray(np.where(rng.random(x.shape) < 0.1, -9, x)),
        "label": (x[:, 0] > 0) + 1 * (x[:, -1] > 0),
        "weight": rng.random(700),
        "base_margin": rng.normal(size=(700, 3)),
    }
    params = {"objective": "multi:softprob", "num_class": 3, "max_bin": max_bin}
    options = {} if kind is xgb.DMatrix else {"max_bin": max_bin}
    expected = model(xgb.DMatrix(**arrays, missing=-9), **params)
    for bounds in ([0, 700], [0, 0, 1, 300, 300, 699, 700, 700]):
        matrix = kind(Batches(split(bounds, device, **arrays)), missing=-9, **options)
        assert model(matrix, device, **params) == expected
        assert model(matrix.slice(range(700)), device, **params) == expected
        chosen = [699, 0, 300, 0]
        assert_array_equal(
            matrix.slice(chosen).get_data().toarray(), matrix.get_data().toarray()[chosen]
        )


@pytest.mark.gpu
@pytest.mark.parametrize(("built", "trained"), [("cpu", "cuda"), ("cuda", "cpu"), ("cuda", "cuda")])
def test_external_bins_of_host_batches_train_on_either_device(built, trained):
    x = np.random.default_rng(0).normal(size=(3000, 40))
    batches = Batches(split([0, 1000, 3000], data=x, label=x[:, 0] * x[:, 39]))
    matrix = xgb.ExtMemQuantileDMatrix(batches, device=built)
    assert model(matrix, trained) == model(xgb.DMatrix(x, x[:, 0] * x[:, 39]))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_reference_lends_its_cuts_and_types(kind):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=900), rng.integers(0, 5, 900)])
    y = x[:, 0] + x[:, 1] % 2
    train = xgb.QuantileDMatrix(x[:500], y[:500], feature_types=["q", "c"], max_bin=9)
    batches = Batches(split([500, 600, 900], data=x, label=y))

    valid = kind(batches, ref=train)

    whole = xgb.QuantileDMatrix(x[500:], y[500:], ref=train)
    assert_same_cuts(valid, whole)
    assert (batches.passes, valid.feature_types) == (2, ["q", "c"])
    log = {}
    xgb.train({}, train, 2, evals=[(valid, "a"), (whole, "b")], evals_result=log, verbose_eval=0)
    assert log["a"] == log["b"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["sorted", "shuffled", "group"])
def test_queries_may_straddle_batches(device, kind, form):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(300, 3)), rng.integers(0, 3, 300)
    ids, weights = np.repeat(np.arange(-5, 5) * 2**40, 30), rng.random(10)
    if form == "shuffled":
        rng.shuffle(ids)
    bounds = [0, 60, 60, 90, 300] if form == "group" else [0, 45, 45, 50, 300]
    batches = split(bounds, data=x, label=y, qid=ids)
    for batch in batches:
        present, sizes = np.unique(batch["qid"], return_counts=True)
        batch["weight"] = weights[present // 2**40 + 5]
        if form == "group":
            batch.update(qid=None, group=sizes)

    matrix = kind(Batches(batches))

    whole = xgb.DMatrix(x, y, qid=ids, weight=weights)
    assert_array_equal(matrix.get_weight(), whole.get_weight())
    assert model(matrix, device, objective="rank:ndcg") == model(whole, objective="rank:ndcg")


@pytest.mark.parametrize("kind", KINDS)
def test_categories_and_column_order_may_differ_between_batches(device, kind):
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(2)
    text = np.array(["é", "z", "b", "a", "Q", None])[np.sort(rng.integers(0, 6, 400))]
    frame = pd.DataFrame({"text": text, "id": np.sort(rng.integers(-4, 4, 400))[::-1]})
    frame["size"] = pd.Categorical(rng.choice(["S", "M"], 400), ["S", "L", "M"])
    frame["x"] = rng.normal(size=400)
    y = frame["x"] + frame["id"] % 3 + frame["text"].isin(["z", "a"]) + (frame["size"] == "M")
    inferred = {"text": "category", "id": "category"}
    batches = split([0, 0, 100, 250, 390, 400], data=frame, label=y)
    for batch in batches:
        batch["data"] = batch["data"].astype(inferred)
    batches[2]["data"] = batches[2]["data"].iloc[:, ::-1]

    matrix = kind(Batches(batches), **({} if kind is xgb.DMatrix else {"device": device}))

    assert model(matrix, device) == model(xgb.DMatrix(frame.astype(inferred), y))


@pytest.mark.parametrize("kind", KINDS)
def test_only_empty_batches_make_an_empty_matrix(kind):
    matrix = kind(Batches([{"data": np.empty((0, 3)), "feature_weights": [1, 2, 3]}]))
    assert (matrix.num_row(), matrix.num_col()) == (0, 3)
    assert matrix.get_float_info("feature_weights").tolist() == [1, 2, 3]


@pytest.mark.parametrize("failing_pass", [1, 2])
@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
def test_the_iterators_exception_comes_through(error, failing_pass):
    def batches(number):
        if number == failing_pass:
            raise error
        return [{"data": np.eye(2)}]

    with pytest.raises(type(error)) as caught:
        xgb.QuantileDMatrix(Batches(batches))
    assert caught.value is error


X = np.arange(8.0).reshape(4, 2)
FIRST = {"data": X, "label": [0, 1, 2, 3], "qid": [1, 1, 2, 2]}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("later", "words"),
    [
        ([FIRST], "fewer batches"),
        ([FIRST] * 3, "more batches"),
        ([FIRST, {**FIRST, "data": X[::-1]}], "other data as batch 1 in pass 2"),
        ([FIRST, {**FIRST, "data": np.where(X == 0, np.nan, X)}], "other data"),
        ([FIRST, {**FIRST, "data": X[:, :1]}], "other data"),
        ([FIRST, {**FIRST, "label": [0, 1, 3, 2]}], "other data"),
        ([FIRST, {**FIRST, "qid": [1, 1, 3, 3]}], "other data"),
    ],
)
def test_other_data_on_a_later_pass_is_refused(kind, later, words):
    with pytest.raises(XGBoostError, match=words):
        kind(Batches(lambda number: [FIRST] * 2 if number == 1 else later))


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ({}, {"data": X[:, :1]}, "batch 1 has 1"),
        ({"label": X[:, 0]}, {}, "label has 0 columns in batch 1"),
        ({}, {"weight": X[:, 0]}, "weight has 1 columns in batch 1"),
        ({"group": [4]}, {"qid": [0] * 4}, "batch 1 has qid, but the first has group"),
        ({"qid": [7] * 4, "weight": [1]}, {"qid": [7] * 4, "weight": [2]}, "qid 7"),
        ({}, {"feature_types": ["c", "q"]}, "categorical in batch 1"),
        ({"feature_names": ["a", "b"]}, {"feature_names": ["a", "c"]}, "column 'b'"),
        ({"feature_weights": [1, 2]}, {"feature_weights": [2, 1]}, "feature_weights"),
        ({"feature_types": ["c", "q"]}, {"data": -X - 1}, "at least 0"),
    ],
)
def test_batches_that_do_not_fit_together_are_refused(first, second, words):
    with pytest.raises(XGBoostError, match=words):
        xgb.QuantileDMatrix(Batches([{"data": X, **first}, {"data": X, **second}]))


def test_categories_of_other_kinds_are_refused():
    pd = pytest.importorskip("pandas")
    named = {"data": pd.DataFrame({"a": ["x", "y"]}, dtype="category")}
    for other, words in [(pd.DataFrame({"a": [1]}, dtype="category"), "integers"), ([[0]], "bare")]:
        with pytest.raises(XGBoostError, match=words):
            xgb.QuantileDMatrix(Batches([named, {"data": other}]))


@pytest.mark.parametrize(("calls", "result"), [(0, True), (2, True), (1, False), (1, None)])
def test_a_next_that_would_lose_a_batch_is_refused(calls, result):
    class Careless(Batches):
        def next(self, input_data):
            for _ in range(calls):
                input_data(data=X)
            return result

    with pytest.raises(XGBoostError, match=f"{calls} times and returned {result}"):
        xgb.DMatrix(Careless([]))


def test_arguments_that_cannot_be_met_are_refused(tmp_path):
    one = [{"data": X}]
    for make, words in [
        (lambda: xgb.QuantileDMatrix(Batches([])), "no batch"),
        (lambda: xgb.QuantileDMatrix(Batches(one), weight=[1] * 4), "by batch"),
        (lambda: xgb.ExtMemQuantileDMatrix(X), "a DataIter"),
        (lambda: xgb.ExtMemQuantileDMatrix(Batches(one), cache_host_ratio=0.5), "not implemented"),
        (lambda: xgb.DMatrix(Batches(one, cache_prefix=tmp_path / "no" / "x")), "cache_prefix"),
    ]:
        with pytest.raises(XGBoostError, match=words):
            make()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("full_rows", [20, 700])  # the whole is then sparse, or dense
def test_sparse_batches_may_mix_with_full_ones(device, tmp_path, kind, full_rows):
    sparse = pytest.importorskip("scipy.sparse")
    rng = np.random.default_rng(3)
    x = rng.normal(size=(1500, 40)).astype(np.float32)
    x[full_rows:] *= rng.random((1500 - full_rows, 40)) < np.geomspace(0.3, 0.001, 40)
    x[1400:1410] = 0
    arrays = {"data": sparse.csr_matrix(x), "label": x[:, :5].sum(1), "weight": rng.random(1500)}
    batches = split([0, full_rows, 900, 900, 1400, 1410, 1500], **arrays)
    batches.append(batches.pop(0))
    order = np.roll(np.arange(1500), -full_rows)
    whole = xgb.DMatrix(**{name: values[order] for name, values in arrays.items()})

    matrix = kind(Batches(batches), **({} if kind is xgb.DMatrix else {"device": device}))

    assert model(matrix, device) == model(whole)
    assert_same_cuts(matrix, whole)
    assert matrix.num_nonmissing() == np.count_nonzero(x)
    if kind is xgb.DMatrix:
        matrix.save_binary(tmp_path / "m")
        assert_array_equal(xgb.DMatrix(tmp_path / "m").get_data().toarray(), x[order])
        assert ((tmp_path / "m").stat().st_size < x.nbytes / 2) == (full_rows == 20)


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_passes_through_batches_slices_and_files(tmp_path, kind):
    rng = np.random.default_rng(4)
    fields = {
        "label": rng.random((9, 3), np.float32),
        "label_lower_bound": rng.random(9, np.float32),
        "label_upper_bound": np.float32([np.inf, 2, 3] * 3),
    }
    matrix = kind(Batches(split([0, 1, 4, 9], data=rng.random((9, 2)), **fields)))
    if kind is xgb.DMatrix:
        matrix.save_binary(tmp_path / "m")
        matrix = xgb.DMatrix(tmp_path / "m")
    for rows in ([8, 0, 3], [5]):
        for name, values in fields.items():
            assert_array_equal(matrix.slice(rows).get_float_info(name), values[rows], strict=True)


def test_a_query_may_straddle_files(tmp_path):
    paths = [tmp_path / "a.libsvm", tmp_path / "b.libsvm"]
    paths[0].write_text("1 qid:1 0:1 1:2\n0 qid:2 0:2 1:1\n")
    paths[1].write_text("1 qid:2 0:3 1:1\n0 qid:3 0:4 1:5\n")
    matrix = xgb.QuantileDMatrix(Batches([{"data": f"{path}?format=libsvm"} for path in paths]))
    assert (matrix.get_group().tolist(), matrix.get_label().tolist()) == ([1, 2, 1], [1, 0, 1, 0])
