"""Exported models, run by onnxruntime, predict what isoboost does."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets

import isoboost
import locations
from forests import KINDS, Forest
from isoboost._cli import main
from objective_cases import CASES

onnx, onnxruntime = map(pytest.importorskip, ["onnx", "onnxruntime"])

TYPES = {"float": np.float32, "double": np.float64, "int64": np.int64, "string": object}
XGBOOST = locations.FIXTURES / "xgboost"
RNG = np.random.default_rng(0)
TOWNS = np.array([f"Köln {number}" for number in range(90)], object)
TOWN, STORE = RNG.integers(90, size=3000), RNG.integers(6, size=3000)
SIZE = np.where(RNG.random(3000) < 0.1, np.nan, RNG.normal(size=3000)).astype(np.float32)
SALES = RNG.normal(size=90)[TOWN] + STORE % 2 + np.nan_to_num(SIZE, nan=3) + 2 * (TOWN % 9 == 0)
FRAME = pd.DataFrame(
    {
        "town": pd.Categorical(np.where(TOWN % 9 == 0, None, TOWNS[TOWN])),
        "store": pd.Categorical(STORE + 1),
        "prediction": SIZE,  # the name of an output
    }
)


def run(model, rows):
    """`rows` is a matrix, or maps the inputs' names to their values."""
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    given = {"input": rows} if isinstance(rows, np.ndarray) else rows
    feed = {}
    for entry in session.get_inputs():
        values = np.asarray(given[entry.name], TYPES[entry.type[len("tensor(") : -1]])
        feed[entry.name] = values.reshape(len(values), entry.shape[1])
    return session.run(None, feed)


def assert_predicts_alike(booster, x, **options):
    (actual,) = run(booster.to_onnx(**options), x)
    kind = "margin" if options.get("output_margin") else "value"
    rounds = options.get("iteration_range", (0, 0))
    expected = booster.inplace_predict(
        x, predict_type=kind, iteration_range=rounds, strict_shape=True
    )
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert_allclose(actual, expected, rtol=2e-6, atol=2e-6)


def train(x, y, params=(), rounds=5, **options):
    return isoboost.train({"nthread": 1, **dict(params)}, isoboost.DMatrix(x, y, **options), rounds)


@pytest.mark.parametrize("name", CASES)
def test_every_objective_keeps_its_link_and_intercept(name):
    booster, _ = CASES[name].train(isoboost, 3)
    x = CASES[name].arguments()["data"]

    assert_predicts_alike(booster, x)
    assert_predicts_alike(booster, x, output_margin=True)


@pytest.mark.parametrize("dtype", ["float32", np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_random_forests_give_the_margins_of_a_naive_walk(kind, dtype):
    forest = Forest(**KINDS[kind])
    x = forest.rows(300)

    (whole,) = run(forest.booster().to_onnx(output_margin=True, dtype=dtype), x)

    assert_allclose(whole, forest.margins(x).reshape(whole.shape), atol=1e-5)
    assert_predicts_alike(forest.booster(), x, iteration_range=(1, 2), dtype=dtype)


@pytest.mark.parametrize(
    "name", ["1.7/pruned", "1.7/dart", "2.1/vector_classes", "3.4/vector_dart", "3.4/forest"]
)
def test_xgboosts_files_give_what_it_predicted(name):
    release, kind = name.split("/")
    record = json.loads((XGBOOST / release / "predictions.txt").read_text())

    exported = isoboost.Booster(model_file=XGBOOST / f"{name}.json").to_onnx()

    (actual,) = run(exported, np.float32(record["rows"]))
    assert_allclose(np.squeeze(actual), record["models"][kind]["values"], atol=2e-6)


def test_quantiles_that_cross_are_sorted_and_tiny_probabilities_keep_their_digits():
    x, y = datasets.load_diabetes(return_X_y=True)
    quantiles = train(x, y, {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55]})
    rare = train(x, y > 300, {"objective": "binary:logistic", "base_score": 1e-12}, 1)

    assert (np.diff(quantiles.inplace_predict(x, predict_type="margin")) < 0).any()
    assert_predicts_alike(quantiles, x)
    assert_allclose(run(rare.to_onnx(), x)[0][:, 0], rare.inplace_predict(x), rtol=1e-5)


def test_a_model_without_trees_and_a_batch_without_rows():
    booster = train(SIZE[:, None], SALES, rounds=1)
    document = json.loads(booster.save_raw("json"))
    forest = document["learner"]["gradient_booster"]["model"]
    forest.update(trees=[], tree_info=[], iteration_indptr=[0])
    forest["gbtree_model_param"]["num_trees"] = "0"

    exported = isoboost.Booster(model_file=json.dumps(document).encode()).to_onnx()

    assert_allclose(run(exported, SIZE[:3])[0], SALES.mean(), rtol=1e-6)
    assert run(booster.to_onnx(), SIZE[:0])[0].shape == (0, 1)


def test_categories_come_by_value_and_unknown_ones_are_missing():
    booster = train(FRAME, SALES)
    later = FRAME.assign(town=FRAME["town"].where(STORE != 2), store=FRAME["store"].where(TOWN > 9))
    columns = {
        **later,
        "town": later["town"].astype(object).fillna("Paris"),
        "store": later["store"].astype(float).fillna(-1),
    }

    exported = booster.to_onnx()  # stores 1 to 6 are not their codes

    assert [entry.name for entry in exported.graph.input] == list(FRAME)
    assert_allclose(run(exported, columns)[0][:, 0], booster.inplace_predict(later), atol=1e-5)


def test_a_split_of_thousands_of_scattered_categories():
    codes = np.arange(40_000).repeat(3)[:, None]
    params = {"max_cat_threshold": 40_000, "max_cat_to_onehot": 2, "max_depth": 1}
    booster = train(codes, codes % 2, params, 1, feature_types=["c"])

    assert booster.get_dump()[0].count(",") > 10_000
    assert_predicts_alike(booster, np.append(codes[::21], [np.nan, 40_001])[:, None])


@pytest.mark.parametrize("missing", [np.nan, 0])
def test_a_matrix_takes_codes_with_minus_one_for_missing(missing):
    booster = train(FRAME, SALES, missing=missing)
    x = np.column_stack([FRAME["town"].cat.codes, FRAME["store"].cat.codes, SIZE])

    exported = booster.to_onnx(inputs="matrix")

    assert_allclose(run(exported, x)[0][:, 0], booster.inplace_predict(FRAME), atol=1e-5)
    metadata = {entry.key: entry.value for entry in exported.metadata_props}
    assert json.loads(metadata["feature_names"]) == list(FRAME)
    assert json.loads(metadata["categories"])["store"] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("inputs", ["matrix", "columns"])
@pytest.mark.parametrize("marker", [-999.1, 0, np.inf])
def test_the_training_rows_marker_stays_missing(marker, inputs):
    x = np.where(np.isnan(SIZE), marker, SIZE)[:, None]
    booster = train(x, np.isnan(SIZE), missing=marker) if marker else None
    booster = booster or train(scipy.sparse.csr_matrix(x), np.isnan(SIZE))

    (actual,) = run(booster.to_onnx(inputs=inputs), {"input": x, "f0": x})

    assert_array_equal(actual[:, 0] > 0.5, np.isnan(SIZE))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_infinities_are_present_values(dtype):
    x = np.array([[np.nan], [-np.inf], [np.finfo(np.float32).min], [0], [np.inf]], dtype)

    assert_predicts_alike(train(SIZE[:, None], np.isnan(SIZE)), x, dtype=dtype)
    assert_predicts_alike(train(x.repeat(9, 0), np.arange(45) // 9), x, dtype=dtype)


def test_float64_rows_round_as_the_model_rounds_them():
    values = np.float32([0.1, 0.3, 1, np.nextafter(np.float32(2), 3), 0, -7.7]).repeat(20)
    booster = train(values[:, None], values * 10)
    halfway = (values.astype(float) + np.nextafter(values, -np.inf)) / 2
    x = np.concatenate([np.nextafter(halfway, -np.inf), halfway, np.nextafter(halfway, np.inf)])

    assert_predicts_alike(booster, x[:, None], dtype="float64")


def test_values_that_float32_would_merge_stay_apart_or_are_refused():
    seconds = 1_700_000_000 + STORE[:, None]
    booster = train(seconds, STORE % 2)

    assert_array_equal(run(booster.to_onnx(), seconds)[0][:, 0] > 0.5, STORE % 2)
    with pytest.raises(ValueError, match=r"'f0' at 17000000.* float32 would merge"):
        booster.to_onnx(dtype="float32")
    with pytest.raises(ValueError, match="float64 would merge"):
        train(1_700_000_000 * 10**9 + STORE[:, None], STORE % 2).to_onnx()


def test_a_model_that_was_trained_with_an_offset_asks_for_one():
    offset = np.log(STORE + 1, dtype=np.float32)
    x, counts = SIZE[:, None], (STORE + 1) * (1 + (SIZE > 0))
    booster = train(x, counts, {"objective": "count:poisson"}, base_margin=offset)

    (actual,) = run(booster.to_onnx(), {"input": x, "base_margin": offset})

    assert_allclose(actual[:, 0], booster.inplace_predict(x, base_margin=offset), rtol=1e-5)


@pytest.mark.parametrize(
    ("labels", "objective"),
    [
        (lambda y: np.array(["Barolo", "Grignolino", "Barbera"])[y], None),
        (lambda y: y * 10 - 5, "multi:softmax"),
        (lambda y: y == 1, None),
        (lambda y: y // 2, "binary:logitraw"),
        (lambda y: y // 2, "binary:hinge"),
        (lambda y: y // 2, "multi:softprob"),
        (lambda y: np.column_stack([y == 0, y > 0, y == 2]).astype(int), None),
    ],
)
def test_a_classifier_gives_its_labels_and_probabilities(labels, objective):
    x, y = datasets.load_wine(return_X_y=True)
    model = isoboost.XGBClassifier(n_estimators=3, objective=objective, n_jobs=1).fit(x, labels(y))

    label, probabilities = run(model.to_onnx(), x)

    assert label.tolist() == model.predict(x).tolist()
    assert_allclose(probabilities, model.predict_proba(x), atol=1e-6)


def test_an_estimator_keeps_its_best_round_and_its_marker():
    x = np.nan_to_num(SIZE, nan=-5)[:, None]
    model = isoboost.XGBRegressor(n_estimators=6, rate_drop=0.5, n_jobs=1)
    model.fit(SIZE[:, None], SALES).set_params(missing=-5).get_booster().best_iteration = 2

    assert_allclose(run(model.to_onnx(), x)[0][:, 0], model.predict(x), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"inputs": "rows"}, "inputs is 'rows'"),
        ({"dtype": int}, "must be float32 or float64"),
        ({"iteration_range": (0, 9)}, "some of the 5 rounds"),
        ({"inputs": "columns"}, "empty name"),
    ],
)
def test_bad_arguments_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        train(SIZE[:, None], SALES, feature_names=[""]).to_onnx(**options)
    with pytest.raises(ValueError, match="not been trained"):
        isoboost.Booster().to_onnx()


def test_a_linear_model_is_refused():
    linear = isoboost.train({"booster": "gblinear"}, isoboost.DMatrix(SIZE[:, None], SALES), 2)

    with pytest.raises(ValueError, match="gblinear"):
        linear.to_onnx()


def test_the_command_exports_what_predict_gives(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    size = np.nan_to_num(SIZE, nan=-999)
    table = {"town": TOWNS[TOWN % 5], "size": size, "y": np.where(SALES > 1.5, "high", "low")}
    pd.DataFrame(table).to_csv("data.csv", index=False)

    def command(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr().out

    command("train data.csv -t y --missing=-999 --rounds 4 --nthread 1")
    expected = json.loads(command("predict model.json data.csv --json"))
    report = json.loads(command("export model.json --inputs columns --json"))

    assert report["inputs"] == {"town": "string[rows, 1]", "size": "float[rows, 1]"}
    label, probabilities = run(onnx.load(report["model"]), table)
    assert label.tolist() == expected["prediction"]
    assert_allclose(probabilities[:, 0], expected["probability_high"], atol=1e-6)
    assert "margin: float[rows, 1]" in command("export model.json --margin -o margins.onnx")
    command("export model.onnx", status=2)  # the output would replace it
    command("export model.json -o other.json", status=2)
    command("export data.csv", status=1)
