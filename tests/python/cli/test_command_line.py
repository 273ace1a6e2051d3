"""The `isoboost` command."""

import csv
import hashlib
import io
import json
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import isoboost
from isoboost._cli import main
from locations import FIXTURES
from packages import import_xgboost, posix_only
from samples import integers

QUICK = "--rounds 6 --eta 0.7 --device cpu"


def make_frame():
    x = integers(1, (120, 3), 28).astype(int)
    frame = pd.DataFrame(
        {"size [cm]": x[:, 0] + 0.5, "code": np.array(["007", "8", "x9"])[x[:, 1] % 3]}
    )
    frame["day"] = [f"{day + 1:02}/02/2024" for day in x[:, 2]]
    frame["price"] = x[:, 0] + 10 * (x[:, 1] % 3) + x[:, 2] / 2
    frame["kind"] = np.array(["=1+1", "None", "née"])[x[:, 0] // 10]
    frame["sign"] = np.where(x[:, 2] > 12, 1, -1)
    return frame


FRAME = make_frame()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that has data.csv, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv", index=False)

    def run(line, status=0, stdin=None):
        if stdin is not None:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        actual = main(line.split())
        out, err = capsys.readouterr()
        assert actual == status, err
        data = json.loads(out) if "--json" in line and status == 0 else None
        return SimpleNamespace(out=out, err=err, json=data)

    return run


def test_a_target_is_all_that_training_needs(run):
    done = run("train data.csv --target sign")

    assert "Task: classification (binary:logistic), since the target 'sign'" in done.err
    assert "Categories: 'code', 'kind'" in done.err
    assert "Refitting on all rows" in done.err
    assert done.out.startswith("logloss on 5 folds")
    assert "out of fold  error 0" in done.out
    assert hashlib.sha256(Path("model.json").read_bytes()).hexdigest() in done.out
    assert run("predict model.json data.csv --json").json["prediction"] == FRAME["sign"].tolist()


@pytest.mark.parametrize("option", ["--rounds 999", "--max_depth 6", "--early-stopping-rounds 20"])
def test_an_option_of_the_trees_or_rounds_turns_tuning_off(run, option):
    done = run(f"train data.csv --target sign {option}")

    assert "Holding out 24 of 120 rows" in done.err
    assert "valid-logloss" in done.err
    assert "(the best of " in done.out
    assert "held out  error 0," in done.out
    clash = run(f"train data.csv --target sign --effort best {option}", 2).err
    assert "--effort is for training that tunes itself, but" in clash


@pytest.mark.unsanitized  # it would take minutes, and the default effort runs the same kernels
def test_tuning_gives_the_model_of_the_automatic_estimator(run, device):
    options = f"--ignore day --effort best --seed 3 --device {device} --json -q"
    results = run(f"train data.csv -t price {options}").json

    x = FRAME.drop(columns=["price", "day"])
    model = isoboost.AutoRegressor(effort="best", random_state=3, device="cpu").fit(
        x, FRAME["price"]
    )
    assert results["scores"] == {"valid": {"rmse": model.oof_score_}}
    assert results["rows"] == {"train": 120, "valid": 0}
    assert results["search"]["trials"] == model.trials_
    predictions = run("predict model.json data.csv --json").json["prediction"]
    assert_array_equal(np.float32(predictions), model.predict(x))


def test_a_tuned_model_is_judged_on_held_out_rows_explained_and_exported(run):
    pytest.importorskip("onnx")
    line = "train data.csv -t price --device cpu --json -q"

    results = run(f"{line} --report --plot").json

    assert results["rows"] == {"train": 96, "valid": 24}
    assert results["scores"]["valid"]["rmse"] < results["baseline"]["scores"]["rmse"] / 2
    assert "How did training go?" in Path("report.html").read_text(encoding="utf-8")
    explained = run("explain model.json data.csv --json").json
    assert set(explained) == {*FRAME.columns.drop("price"), "bias"}
    run("export model.json")
    run(f"{line} --portable")
    assert import_xgboost().Booster(model_file="model.json").num_features() == 5


def test_a_linear_model_is_trained_and_explained(run):
    FRAME[["size [cm]", "sign", "price"]].to_csv("numbers.csv", index=False)
    run("train numbers.csv --target price --param booster=gblinear --rounds 5")

    explained = run("explain model.json --json").json

    weights = isoboost.Booster(model_file="model.json").get_score().values()
    assert_allclose(explained["weight"], sorted(map(abs, weights), reverse=True), rtol=1e-6)


def test_the_model_is_that_of_the_python_api(run, device):
    line = "train data.csv -t price --ignore kind --weight size_cm --valid-share 0 --rounds 3"
    run(f"{line} --max-depth 2 -p lambda=3 --learning_rate=0.5 --device {device} -o m.ubj")

    days = (pd.to_datetime(FRAME["day"], dayfirst=True) - pd.Timestamp(0)).dt.days
    x = pd.DataFrame({"code": FRAME["code"].astype("category"), "day": days, "sign": FRAME["sign"]})
    matrix = isoboost.DMatrix(x, FRAME["price"], weight=FRAME["size [cm]"])
    model = isoboost.train({"max_depth": 2, "lambda": 3, "eta": 0.5}, matrix, 3)
    printed = pd.read_csv(io.StringIO(run("predict m.ubj data.csv").out), dtype=np.float32)
    assert_array_equal(printed["prediction"], model.predict(matrix))


@pytest.mark.parametrize(
    ("options", "objective", "classes"),
    [
        ("-t price", "reg:squarederror", None),
        ("-t kind", "multi:softprob", ["=1+1", "None", "née"]),
        ("-t code", "multi:softprob", ["007", "8", "x9"]),
        ("-t SIGN", "binary:logistic", [-1, 1]),
        ("-t sign --task regression", "reg:squarederror", None),
        ("-t sign --objective multi:softmax", "multi:softmax", [-1, 1]),
        ("-t price --qid day --ndcg_exp_gain 0", "rank:ndcg", None),
        ("-t price -t sign", "reg:squarederror", None),
        ("-t size_cm -t price --objective survival:aft", "survival:aft", None),
    ],
)
def test_the_task_follows_the_target(run, options, objective, classes):
    FRAME.assign(price=FRAME["price"] + 100 * FRAME["code"].str.len()).to_csv(
        "data.csv", index=False
    )

    results = run(f"train data.csv {options} {QUICK} --json --quiet").json

    assert (results["objective"], results["classes"]) == (objective, classes)
    assert sum(results["rows"].values()) == 120
    predictions = run("predict model.json data.csv --json").json
    assert {len(column) for column in predictions.values()} == {120}
    if classes:
        assert predictions["prediction"] == FRAME[results["targets"][0]].tolist()


def test_a_validation_file_scores_as_eval_does(run):
    FRAME[:30].iloc[:, ::-1].to_csv("valid.tsv", sep="\t", index=False)

    trained = run(f"train data.csv -t kind --valid valid.tsv {QUICK} --json").json

    assert trained["rows"] == {"train": 120, "valid": 30}
    assert run("eval model.json valid.tsv --json").json["scores"] == trained["scores"]["valid"]


def test_eval_scores_predictions_and_graded_labels(run):
    rows = "yes,0.5000000001,2,a\nno,0.5,1,a\nyes,0.2,1,b\nno,0.1,1,b\n"
    Path("a.csv").write_text(f"label,score,grade,q\n{rows}")
    names = "--metric recall --metric f1 --metric accuracy --metric auc"
    graded = "--label grade --qid q --metric pre@1 --relevance-threshold 2"

    def scores(options):
        return list(run(f"eval a.csv {options} --json").json["scores"].values())

    assert scores(names) == pytest.approx([1 / 2, 2 / 3, 3 / 4, 3 / 4])
    assert scores(graded) == [0.5]
    assert scores(f"{graded} --skip-without-positives 1") == [1]
    assert scores("--label grade --metric auc --relevance-threshold 2") == [1]


def test_whole_queries_are_held_out_and_every_class_is_trained_on(run):
    rows = "".join(f"{n % 3},{n},q{n // 7}\n" for n in range(70))
    Path("a.csv").write_text(f"y,x,q\n{rows}")
    Path("b.csv").write_text("y,x\n" + "a,1\n" * 10 + "b,2\nc,3\n")

    assert run(f"train a.csv -t y --qid q {QUICK} --json").json["rows"]["valid"] == 14
    assert run(f"train b.csv -t y --valid-share 0.9 {QUICK} --json").json["rows"]["train"] == 3
    hashes = [run(f"train a.csv -t x {QUICK} --seed {s} --json").json["sha256"] for s in (1, 1, 2)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_new_file_is_read_as_the_training_file_was(run):
    run(f"train data.csv -t price --ignore kind --ignore sign {QUICK}")
    chosen = (FRAME["code"] == "8") & (FRAME["day"].str[:2] < "13") & (FRAME["day"].str[:2] != "02")
    expected = np.array(run("predict model.json data.csv --json").json["prediction"])[chosen]
    # Alone, these codes would be numbers and these dates ambiguous.
    new = FRAME[chosen][["day", "code", "size [cm]"]].set_axis([" DAY", "Code", "Size cm"], axis=1)

    done = run("predict model.json - --json", stdin=new.to_csv(sep=";", decimal=",", index=False))

    assert (done.json["prediction"], done.err) == (expected.tolist(), "")


def test_strange_categories_are_reported(run):
    run(f"train data.csv -t price --ignore kind --ignore sign --ignore day {QUICK}")
    rows = "code,size [cm]\n007,1\n7,1\nNA,1\nnew,1\n"

    done = run("predict model.json - --json", stdin=rows)

    first, near, missing, unseen = done.json["prediction"]
    assert first == near != missing == unseen
    assert "line 3: '7' in column 'code' is taken for '007'" in done.err
    assert "line 5: the model has not seen 'new'" in done.err


def test_useless_columns_and_unlabelled_rows_are_left_out_aloud(run):
    frame = FRAME.assign(id=[f"u{n}" for n in range(120)], empty=None)
    frame.assign(price=frame["price"].mask(frame.index == 3)).to_csv("data.csv", index=False)

    done = run(f"train data.csv -t price {QUICK} --json")

    assert [*done.json["features"]] == ["size [cm]", "code", "day", "kind", "sign"]
    assert sum(done.json["rows"].values()) == 119
    for words in ("'id' is left out", "'empty' has no values", "1 row with no 'price'", "line 5"):
        assert words in done.err


def test_a_lone_class_and_an_emptied_column_are_reported(run):
    FRAME.assign(kind=FRAME["kind"].mask(FRAME.index == 2, "<b>")).to_csv("a.csv", index=False)
    FRAME.assign(price=None).to_csv("b.csv", index=False)

    assert "line 4: no other row has the class '<b>'" in run(f"train a.csv -t kind {QUICK}").err
    assert "'price' has no value that the model" in run("predict model.json b.csv").err


def test_of_many_lone_classes_the_last_are_named(run):
    Path("a.csv").write_text("y,x\n" + "a,1\nb,2\n" * 5 + "z,1\ne,2\nd,1\nc,2\n")

    told = run(f"train a.csv -t y {QUICK} --quiet").err.splitlines()

    assert told[0] == "warning: a.csv, line 13: no other row has the class 'e'."
    assert told[3:] == ["warning: a.csv: in all, 4 classes have only one row."]


def test_a_file_without_a_header_goes_by_position(run):
    numbers = FRAME[["size [cm]", "price", "sign"]]
    numbers.to_csv("bare.csv", header=False, index=False)
    numbers.drop(columns="price").to_csv("new.csv", header=False, index=False)

    run(f"train bare.csv -t 1 {QUICK}")

    assert run("predict model.json new.csv").out == run("predict model.json bare.csv").out
    assert "has 6 columns, but the model has 2" in run("predict model.json data.csv", 1).err


def test_a_file_as_wide_as_the_training_file_may_have_another_layout(run):
    numbers = FRAME[["size [cm]", "sign", "price"]]
    numbers.to_csv("bare.csv", header=False, index=False)
    numbers.iloc[:, :2].to_csv("numbered.csv", header=False)
    run(f"train bare.csv -t 2 {QUICK}")

    expected = run("predict model.json bare.csv")

    assert not expected.err
    assert run("predict model.json numbered.csv --ignore 0").out == expected.out
    assert "where the training file had" in run("predict model.json numbered.csv --keep 0").err


def test_the_decimal_mark_is_remembered_for_a_file_that_shows_none(run):
    rows = [f"{n}.250,{n}" for n in range(1, 41)]
    Path("pay.csv").write_text("\n".join(["income,y", *rows]))
    Path("plain.csv").write_text("income\n3250\n31250.0\n")
    Path("new.csv").write_text("income\n3.250\n31.250\n")
    run(f"train pay.csv -t y --decimal , {QUICK}")

    new, plain = run("predict model.json new.csv"), run("predict model.json plain.csv")

    assert new.out == plain.out != run("predict model.json new.csv --decimal .").out
    assert "line 2: '3.250' in column 'income' is taken to have a thousands separator" in new.err
    assert not plain.err


def test_a_column_of_lists_sets_no_decimal_mark(run):
    Path("tags.csv").write_text("\n".join(["tags,v,y", *(f'"1,2",{n},{n}' for n in range(40))]))
    run(f"train tags.csv -t y --ignore tags {QUICK}")

    padded, short = (run("predict model.json -", stdin=f"v\n{v}\n") for v in ("1.250", "1.25"))

    assert (padded.out, padded.err) == (short.out, "")


def test_a_column_may_be_named_like_a_missing_value(run):
    FRAME[["kind", "price"]].rename(columns={"price": "Na"}).to_csv("salt.csv", index=False)

    assert "Read 120 rows" in run(f"train salt.csv -t Na {QUICK}").err


def test_an_estimators_missing_marker_is_not_for_the_target(run):
    frame = pd.DataFrame({"x": np.arange(60) % 5, "y": np.arange(60) % 5 < 2}).astype(int)
    frame.to_csv("zeros.csv", index=False)
    model = isoboost.XGBClassifier(n_estimators=2, missing=0).fit(frame[["x"]], frame["y"])
    model.save_model("model.json")

    results = run("eval model.json zeros.csv -t y --json").json

    expected = metrics.log_loss(frame["y"], model.predict_proba(frame[["x"]]))
    assert (results["rows"], results["scores"]["logloss"]) == (60, pytest.approx(expected))


def test_joined_files_may_each_have_a_byte_order_mark(run):
    Path("twice.csv").write_text(2 * ("\ufeff" + FRAME.to_csv(index=False, quoting=2)), "utf-8")

    assert "Read 240 rows" in run(f"train twice.csv -t price {QUICK}").err


def test_classes_and_categories_that_merge_are_reported(run):
    FRAME.assign(version=["1.1", "1.10", "2.1"] * 40).to_csv("data.csv", index=False)
    line = f"train data.csv -t version --task classification {QUICK} --json"
    assert "line 3: '1.10' is the same class as '1.1'" in run(line).err
    assert run(f"{line} --categorical version").json["classes"] == ["1.1", "1.10", "2.1"]

    x = pd.DataFrame({"p": pd.Categorical(["x", "x "] * 9)})
    model = isoboost.train({}, isoboost.DMatrix(x, [0, 1] * 9))
    model.save_model("model.json")
    done = run("predict model.json - --json", stdin="p\nx\n")
    assert "differ only in padding" in done.err
    assert done.json["prediction"] == pytest.approx(model.inplace_predict(x[:1]))


@pytest.mark.parametrize("classes", [2, 3])
def test_scored_classes_may_have_any_numbers(run, classes):
    scores = integers(1, (60, classes), 50) + 1
    frame = pd.DataFrame(scores / scores.sum(axis=1, keepdims=True)).add_prefix("p")
    labels = np.arange(60) % classes
    options = "--score p1" if classes == 2 else "--score p0 --score p1 --score p2"
    results = []
    for spelt in (labels, 5 * labels + 1):
        frame.assign(label=spelt).to_csv("run.csv", index=False)
        results.append(run(f"eval run.csv {options} --metric auc --json").json)

    assert results[0] == results[1]


@pytest.mark.skipif(sys.platform == "win32", reason="pyarrow has no time zones of its own there")
def test_kept_columns_of_parquet_are_copied_whole(run):
    pytest.importorskip("pyarrow")
    run(f"train data.csv -t price --ignore code --ignore day --ignore kind {QUICK}")
    moment, amount = pd.Timestamp("2024-01-01 00:00:00.123456+01:00"), "12345678901234567.89"
    FRAME[:1].assign(at=moment, sum=Decimal(amount)).to_parquet("new.parquet")

    run("predict model.json new.parquet --keep at --keep sum -o out.json")

    kept = json.loads(Path("out.json").read_text())
    assert (pd.Timestamp(kept["at"][0]), kept["sum"]) == (moment, [amount])


def write(name, header, rows):
    Path(name).write_text("\n".join([header, *rows]) + "\n", "utf-8")


def test_a_reading_saved_by_release_0_1_0_still_applies(run):
    for name in ("0.1.0.json", "new.csv"):
        Path(name).write_bytes((FIXTURES / "readings" / name).read_bytes())

    found = run("predict 0.1.0.json new.csv --json").json

    assert found == json.loads((FIXTURES / "readings" / "predictions.json").read_text())


def test_a_reading_saved_in_format_2_still_applies_to_files_and_frames(run):
    for name in ("format_2.json", "format_2.csv"):
        Path(name).write_bytes((FIXTURES / "readings" / name).read_bytes())
    expected = json.loads((FIXTURES / "readings" / "format_2_predictions.json").read_text())
    model = isoboost.Booster(model_file="format_2.json")
    frame = pd.read_csv("format_2.csv", na_filter=False)

    assert run("predict format_2.json format_2.csv --json").json == expected
    with pytest.warns(UserWarning, match="'7' in column 'land' is taken for '007'"):
        found = model.inplace_predict(frame), model.predict(isoboost.DMatrix(frame))
    assert_allclose(found, [expected["prediction"]] * 2, 1e-6)


def test_words_such_as_na_are_categories_and_classes(run):
    write("a.csv", "land,x,y", ["NA,1,None", "None,1,NA", ",1,EU"] * 20)
    run(f"train a.csv -t y {QUICK}")

    # Numbers that use the word in a later file do not take the category from the model.
    done = run("predict model.json - --json", stdin="land,x\nNA,NA\nNone,1\n,1\nnull,1\n")

    assert (done.json["prediction"], done.err) == (["None", "NA", "EU", "EU"], "")
    assert run("eval model.json a.csv --json").json["rows"] == 60


@pytest.mark.parametrize(
    ("trained", "given", "option"),
    [
        ("{}%", "30", "--percent x"),
        ("{}%", "0.3", "--numeric x"),
        ("{}", "3000%", "--numeric x"),
        ("${}", "€30", "--numeric x"),
        ("{} kg", "30 lb", "--numeric x"),
        ("{} kg", "30kg", ""),
        ("{} kg", "30", ""),
        ("${}", "30", ""),
        ("{}", "$30", ""),
    ],
)
def test_a_unit_is_part_of_the_saved_reading(run, trained, given, option):
    write("a.csv", "x,y", [f"{trained.format(n % 50)},{n % 50}" for n in range(200)])
    write("b.csv", "x", [given])
    run(f"train a.csv -t y {QUICK}")

    if option:
        assert option in run("predict model.json b.csv", 1).err
    found = run(f"predict model.json b.csv {option} --json").json

    assert found["prediction"] == pytest.approx([30], abs=2)


def test_percent_is_saved_with_the_model(run):
    write("a.csv", "x,y", [f"{n % 50},{n % 50}" for n in range(200)])
    run(f"train a.csv -t y --percent x {QUICK}")

    found = run("predict model.json - --json", stdin="x\n30\n30%\n").json

    assert found["prediction"] == pytest.approx([30, 30], abs=2)


def test_a_target_keeps_its_unit_too(run):
    write("a.csv", "x,y", [f"{n % 50},{n % 50}%" for n in range(100)])
    write("b.csv", "x,y", [f"{n % 50},{n % 50}" for n in range(100)])
    run(f"train a.csv -t y {QUICK}")

    assert "in the training file it had '%'" in run("eval model.json b.csv", 1).err
    assert run("eval model.json b.csv --percent y").out == run("eval model.json a.csv").out


@pytest.mark.parametrize(
    ("name", "values", "options", "kept"),
    [
        ("a", range(120), "", False),
        ("a", range(620, 500, -1), "", False),
        ("Order No.", range(5, 365, 3), "", False),
        ("CustomerID", [n * 37 % 127 for n in range(120)], "", False),
        ("a", range(120), "--numeric a", True),
        ("year", range(1900, 2020), "", True),
        ("paid", range(5, 365, 3), "", True),
        ("shop_id", [n // 10 for n in range(120)], "", True),
    ],
)
def test_row_numbers_are_no_feature(run, name, values, options, kept):
    FRAME.assign(**{name: values}).to_csv("a.csv", index=False)

    done = run(f"train a.csv -t price {QUICK} {options} --json")

    assert (name in done.json["features"]) == kept != ("only numbers the rows" in done.err)


def test_totals_are_not_learnt_but_every_row_has_a_result(run):
    rows = [f"{'pq'[n % 2]},{n % 5},{n % 7}.5" for n in range(35)]
    write("a.csv", "item,x,y", rows)
    write("b.csv", "item,x,y", [rows[0], ",,", *rows[1:], "Total,70,122.5", ",,"])

    hashes = [run(f"train {name}.csv -t y {QUICK} --json").json["sha256"] for name in "ab"]

    assert hashes[0] == hashes[1]
    done = run("predict model.json b.csv --keep item --json")
    assert done.json["item"] == ["p", "", *"qp" * 17, "Total", ""]
    assert "line 3: the row has no values (2 such rows" in done.err
    assert len(run("explain model.json b.csv").out.splitlines()) == 39


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"train data.csv -t price {QUICK} -o", "m.ubj"),
        (f"train data.csv -t price {QUICK} --plot", "a.png"),
        ("predict model.json data.csv --keep code -o", "a.csv"),
        ("predict model.json data.csv --margin -o", "a.json"),
        ("explain model.json data.csv -o", "a.tsv"),
        ("explain model.json -o", "a.csv"),
        ("explain model.json --plot", "a.pdf"),
    ],
)
def test_only_an_earlier_output_is_replaced(run, command, name):
    run(f"train data.csv -t kind {QUICK}")
    mine = "customer,prediction\n7,1\n"
    Path(name).write_text(mine)

    assert "--force" in run(f"{command} {name}", 2).err
    assert Path(name).read_text() == mine
    run(f"{command} {name} --force")
    assert Path(name).read_bytes() != mine.encode()
    run(f"{command} {name}")


def test_the_output_of_another_command_is_kept(run):
    run(f"train data.csv -t price {QUICK} --plot")
    run("predict model.json data.csv -o out.json")
    isoboost.train({}, isoboost.DMatrix([[0]], [0]), 1).save_model("python.json")

    run("explain model.json --plot", 2)
    run("explain model.json -o out.json", 2)
    run("train data.csv -t price -o out.json", 2)
    run("train data.csv -t price -o python.json", 2)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow.csv"])
def test_a_model_predicts_a_frame_of_its_file(run, library):
    frame = FRAME.assign(rate=[f"{n % 9}%" for n in range(120)], id=range(120)).drop(columns="kind")
    frame.to_csv("a.csv", index=False)
    run(f"train a.csv -t price {QUICK}")
    expected = np.float32(run("predict model.json a.csv --json").json["prediction"])
    model = isoboost.Booster(model_file="model.json")

    found = model.inplace_predict(pytest.importorskip(library).read_csv("a.csv"))

    assert_array_equal(found, expected)
    with pytest.raises(ValueError, match=r"'rate' has bare numbers.* give a DMatrix"):
        model.inplace_predict(frame.assign(rate=5))


def test_an_estimator_takes_such_a_frame_as_it_is_or_converted(run):
    run(f"train data.csv -t kind --ignore sign --ignore size_cm {QUICK}")
    model = isoboost.XGBClassifier()
    model.load_model("model.json")
    dates = pd.to_datetime(FRAME["day"], dayfirst=True)
    converted = FRAME[["code", "price"]].astype({"code": "category"})
    converted.insert(1, "day", (dates - pd.Timestamp(0)).dt.days)

    expected = run("predict model.json data.csv --json").json["prediction"]

    for frame in (FRAME, FRAME.assign(day=dates), converted):
        assert model.predict(frame).tolist() == expected


def test_libsvm_needs_no_extra(run, monkeypatch):
    for module in ("pyarrow", "pyarrow.compute", "charset_normalizer", "tqdm"):
        monkeypatch.setitem(sys.modules, module, None)
    write("a.txt", "0 qid:0 1:0", [f"{n % 2} qid:{n // 6} 1:{n % 2}" for n in range(60)])

    run(f"train a.txt --missing -1 {QUICK}")

    assert len(run("predict model.json a.txt --keep qid").out.splitlines()) == 62


def test_libsvm_ranks_by_its_qid(run):
    rows = [f"{n % 3} qid:{n // 6} 1:{n % 3} 4:{n} # d{n}" for n in range(60)]
    Path("a.txt").write_text("\n".join(rows))

    results = run(f"train a.txt {QUICK} --indexing-mode -1 --min_child_weight 0 --json").json

    assert (results["task"], results["rows"]) == ("ranking", {"train": 48, "valid": 12})
    scores = run("eval model.json a.txt --metric ndcg@3 --json").json
    assert scores == {"rows": 60, "queries": 10, "scores": {"ndcg@3": 1}}
    narrow = run("predict model.json - --json --keep qid", stdin="0 qid:5 1:0\n0 qid:5 1:2").json
    wide = run("predict model.json - --json", stdin="0 1:0 9:1\n0 1:2 9:1")
    assert narrow["qid"] == ["5", "5"]
    assert narrow["prediction"] == wide.json["prediction"] == sorted(set(narrow["prediction"]))
    assert "are unused" in wide.err


def test_text_stays_text(run):
    ids = ["=A1", "-5", "-x", "@a", "007", 'say "hi", twice']
    FRAME[:6].assign(**{"+id": ids}).to_csv("new.csv", index=False)
    run(f"train data.csv -t kind {QUICK}")

    run("predict model.json new.csv --keep +id --output out.csv")

    text = Path("out.csv").read_text("utf-8")
    header, *rows = csv.reader(io.StringIO(text.removeprefix("\ufeff")))
    assert text.startswith("\ufeff")
    assert '"007"' in text
    assert header[:3] == ["'+id", "prediction", "probability_=1+1"]
    assert [row[0] for row in rows] == ["'=A1", "-5", "'-x", "'@a", "007", ids[-1]]
    assert [row[1] for row in rows] == FRAME["kind"][:6].replace("=1+1", "'=1+1").tolist()


def test_a_model_from_xgboost_predicts_a_file(run):
    xgboost = import_xgboost()
    x = FRAME[["code", "price", "sign"]].astype({"code": "category", "sign": "category"})
    matrix = xgboost.DMatrix(x, FRAME["size [cm]"] > 9, enable_categorical=True)
    model = xgboost.train({"objective": "binary:logistic", "nthread": 1}, matrix, 4)
    model.set_attr(best_iteration="2")
    model.save_model("theirs.json")

    found = run("predict theirs.json data.csv --json").json

    assert_allclose(found["probability_1"], model.predict(matrix, iteration_range=(0, 3)), 1e-5)


def test_a_file_of_scores_needs_no_model(run):
    y, p = FRAME["sign"] > 0, FRAME["price"] / 64
    pd.DataFrame({"Label": y.map({True: "yes", False: "no"}), "Score": p}).to_csv(
        "a.csv", index=False
    )
    grade, score = integers(2, (8, 5), 4), integers(3, (8, 5), 1000)
    columns = {"g": grade.ravel(), "s": score.ravel(), "qid": np.repeat([*"abcdefgh"], 5)}
    pd.DataFrame(columns).sample(frac=1, random_state=0).to_csv("b.csv", index=False)

    binary = run("eval a.csv --metric logloss --metric auc --metric mae --json").json["scores"]
    ranked = run("eval b.csv --label g --score s --json").json["scores"]

    expected = [metrics.log_loss(y, p), metrics.roc_auc_score(y, p), np.abs(y - p).mean()]
    assert_allclose([*binary.values()], expected, 1e-5)
    pd.DataFrame({"label": FRAME["sign"], "score": p}).to_csv("a.csv", index=False)
    assert run("eval a.csv --json").json["scores"]["auc"] == binary["auc"]
    assert ranked["ndcg@10"] == pytest.approx(metrics.ndcg_score(2**grade - 1, score, k=10))
    assert "must be probabilities" in run("eval b.csv -t g --score s --metric logloss", 1).err


def test_a_row_without_a_label_leaves_signs_as_classes(run):
    Path("a.csv").write_text("label,score\n-1,.1\n1,.3\n,.9\n-1,.4\n")

    assert run("eval a.csv --json").json["scores"]["auc"] == 0.5


def test_scores_may_be_for_several_classes(run):
    Path("a.csv").write_text("label,a,b,c\nx,.5,.25,.25\ny,.1,.8,.1\nz,.6,0,.4\n")

    done = run("eval a.csv --score a --score b --score c --metric mlogloss --metric merror --json")

    assert_allclose([*done.json["scores"].values()], [-np.log([0.5, 0.8, 0.4]).mean(), 1 / 3], 1e-5)


@pytest.mark.parametrize("target", ["price", "kind"])
def test_contributions_add_up_to_margins(run, target):
    features = [*run(f"train data.csv -t {target} {QUICK} --json").json["features"]]

    parts = pd.DataFrame(run("explain model.json data.csv --json").json)

    margins = pd.DataFrame(run("predict model.json data.csv --margin --json").json)
    assert_allclose(parts[[*features, "bias"]].sum(axis=1), margins.values.ravel(), atol=1e-4)
    summary = run("explain model.json data.csv --summary --json").json
    sizes = parts[summary["feature"]].abs().sum() / 120
    assert_allclose(summary["mean_absolute_contribution"], sizes, 1e-5)
    gains = run("explain model.json --json").json["total_gain"]
    scores = isoboost.Booster(model_file="model.json").get_score(importance_type="total_gain")
    assert_allclose(gains, sorted(scores.values(), reverse=True), 1e-6)


def test_a_plot_has_curves_and_plain_names(run):
    matplotlib = pytest.importorskip("matplotlib")
    FRAME.rename(columns={"size [cm]": r"$\size$"}).to_csv("data.csv", index=False)

    with matplotlib.rc_context({"svg.fonttype": "none"}):
        run(f"train data.csv -t price {QUICK} --plot a.svg")

    for text in (r">$\size$<", ">valid<", ">train<", ">Total gain<"):
        assert text in Path("a.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("module", "line"), [("matplotlib.figure", "data.csv --plot"), ("pyarrow", "a.parquet")]
)
def test_an_absent_extra_is_named_before_training(run, monkeypatch, module, line):
    monkeypatch.setitem(sys.modules, module, None)
    Path("a.parquet").write_bytes(b"PAR1\x15")

    extra = "isoboost[files]" if module == "pyarrow" else "matplotlib"
    assert f"pip install {extra}" in run(f"train {line} -t price", 1).err
    assert not os.path.exists("model.json")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit", 2, "invalid choice"),
        ("train data.csv", 2, "--target must name the column to predict. data.csv has 'size [cm]'"),
        ("train data.csv -t price --max_dept 3", 2, "Did you mean 'max_depth'?"),
        ("train data.csv -t price --eta -1", 2, "'eta' is '-1'"),
        ("train data.csv -t price --verbose", 2, "--verbose is no option"),
        ("train data.csv -t price --valid-share 1", 2, "below 1"),
        ("train data.csv -t price --task ranking", 2, "--qid"),
        ("train data.csv -t price -o ./data.csv", 2, "is an input"),
        ("train data.csv -t price -o link.csv", 2, "is an input"),
        ("train data.csv -t price --plot data.csv", 2, "must end in .png"),
        ("predict model.json data.csv -o model.json", 2, "is an input"),
        ("predict model.json data.csv -o out.csv.gz", 2, "only CSV, TSV and JSON"),
        ("train data.csv -t price -o no/model.json", 1, "its folder is missing"),
        ("train absent.csv -t y", 1, "No such file"),
        ("train data.csv -t cost", 1, "no column 'cost' (the target)"),
        ("train data.csv -t day", 1, "holds dates"),
        ("train data.csv -t kind --objective binary:logistic", 1, "needs 2 classes"),
        ("train data.csv -t price --weight sign", 1, "is negative"),
        ("train stray.csv -t sign", 1, "line 3: 'ten' in column 'price' is not a number"),
        ("predict data.csv data.csv", 1, "cannot be read as a model"),
        ("predict model.json short.csv", 1, "no column 'code' (a feature of the model)"),
        ("eval model.json other.csv", 1, "line 2: '0' is none of the classes '-1', '1'"),
        ("eval data.csv", 1, "no column 'label'"),
        ("run absent.py", 1, "No such file"),
    ],
)
def test_a_failure_is_one_message_and_harms_no_file(run, line, status, message):
    run("train data.csv -t sign --rounds 1 --device cpu")
    (os.symlink if os.name == "posix" else os.link)("data.csv", "link.csv")
    FRAME.assign(price=FRAME["price"].astype(str).mask(FRAME.index == 1, "ten")).to_csv(
        "stray.csv", index=False
    )
    FRAME.drop(columns="code").to_csv("short.csv", index=False)
    FRAME.assign(sign=0).to_csv("other.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}

    done = run(line, status)

    assert done.out == ""
    assert done.err.splitlines()[-1].startswith("isoboost: error: ")
    assert message in done.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("damage", ["[", "[]", '{"features": [{"name": 1, "kind": "date"}]}'])
def test_a_damaged_attribute_is_refused(run, damage):
    model = isoboost.train({}, isoboost.DMatrix([[0]], [0]), 1)
    model.set_attr(isoboost_columns=damage)
    model.save_model("model.json")

    assert "is damaged" in run("predict model.json data.csv", 1).err


def test_ctrl_c_ends_training_without_a_model(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(isoboost.Booster, "update", interrupt)

    assert run("train data.csv -t price", 130).err.endswith("isoboost: interrupted\n")
    assert os.listdir() == ["data.csv"]


def test_devices_is_build_info(run):
    assert run("devices --json").json == isoboost.build_info()
    assert isoboost.build_info()["libisoboost"] in run("devices").out


@pytest.mark.parametrize(
    "command", ["", "train", "predict", "eval", "report", "compare", "explain", "devices", "run"]
)
def test_help_has_examples(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])

    assert f"examples:\n  isoboost {command}" in capsys.readouterr().out


def test_run_gives_a_program_isoboost_and_its_own_arguments(tmp_path, child_environment):
    (tmp_path / "beside.py").write_text("")
    (tmp_path / "script.py").write_text(
        "import sys, beside, xgboost\n"
        "print(__name__, xgboost.Booster is sys.modules['isoboost'].Booster, *sys.argv[1:])\n"
        "sys.exit(7)"
    )
    command = [sys.executable, "-m", "isoboost", "run", tmp_path / "script.py", "--", "-h"]

    done = subprocess.run(command, env=child_environment, capture_output=True, text=True)

    assert (done.returncode, done.stdout, done.stderr) == (7, "__main__ True -- -h\n", "")


@posix_only
def test_a_closed_pipe_is_quiet(child_environment):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "isoboost", "devices"]

    done = subprocess.run(command, env=child_environment, stdout=writer, stderr=subprocess.PIPE)

    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
