"""The commands that say whether a model is good: baselines, reports, comparisons and waterfalls."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import isoboost
from isoboost._cli import main
from report_pages import Page

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"x": RNG.normal(size=300).round(2), "day": [f"2026-03-{1 + n % 28:02}" for n in range(300)]}
)
DELAY = FRAME["x"] * 10 + np.arange(300) % 28 + RNG.normal(size=300) * 8
LATE = DELAY > 22


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives a command's JSON, its output or, if it is to fail, its error."""
    monkeypatch.chdir(tmp_path)
    FRAME.assign(status=np.where(LATE, "late", "on time")).to_csv("status.csv", index=False)
    FRAME.assign(delay=DELAY.round(1)).to_csv("delay.csv", index=False)

    def run(line, status=0):
        quick = " --rounds 8 --eta 0.5 --max_depth 2 --device cpu -q" * line.startswith("train")
        actual = main((line + quick).split())
        out, err = capsys.readouterr()
        assert actual == status, err
        return err if status else json.loads(out) if "--json" in line else out

    return run


def test_the_baseline_is_learnt_from_the_training_rows_alone(run):
    FRAME[:50].assign(delay=np.arange(50.0)).to_csv("valid.csv", index=False)

    baseline = run("train delay.csv -t delay --valid valid.csv --json")["baseline"]

    mean = DELAY.round(1).mean()
    assert baseline["rule"] == f"always predicting {mean:.2f}"
    assert baseline["scores"]["rmse"] == pytest.approx(np.mean((np.arange(50) - mean) ** 2) ** 0.5)


def test_the_summary_says_when_the_baseline_is_as_good(run):
    useful, useless = (run(f"train status.csv -t status --gamma {gamma}") for gamma in (0, 1e9))

    assert "(always answering 'on time')\npositive  'on time'" in useful
    assert "caution   no better than the baseline in error, logloss" in useless
    assert "no better than the baseline" in run("eval model.json status.csv")


def test_positive_chooses_whose_recall_is_measured(run):
    line = "train status.csv -t status --metric recall --valid status.csv --json"
    trained = run(f"{line} --positive Late")

    predicted = pd.DataFrame(run("predict model.json status.csv --json"))
    late = predicted["prediction"] == "late"
    assert (trained["positive"], list(late)) == ("late", list(predicted["probability_late"] > 0.5))
    assert trained["scores"]["valid"]["recall"] == pytest.approx(metrics.recall_score(LATE, late))
    pd.DataFrame(
        {"label": np.where(LATE, "a", "b"), "score": predicted["probability_late"]}
    ).to_csv("s.csv", index=False)
    alone = run("eval s.csv --metric recall --positive a --json")
    assert alone["scores"] == pytest.approx(trained["scores"]["valid"])
    Path("ab.csv").write_text(Path("status.csv").read_text().replace("on time", "punctual"))
    run("train ab.csv -t status --positive late --valid ab.csv --metric recall")
    other = run("eval model.json ab.csv --metric recall --positive punctual --json")
    assert other["scores"]["recall"] == pytest.approx(metrics.recall_score(~LATE, ~late))
    estimator = isoboost.XGBClassifier()
    estimator.load_model("model.json")
    assert list(estimator.classes_) == ["punctual", "late"]


def test_a_report_of_training_has_the_held_out_score_curves_and_dates(run):
    pytest.importorskip("jinja2")

    results = run("train delay.csv -t delay --report --json")

    page = Page(Path("report.html").read_text("utf-8"))
    assert "On 60 held-out rows" in results["summary"]
    assert f"(RMSE) of {results['scores']['valid']['rmse']:.2f}" in page.text
    assert results["baseline"]["rule"] in page.text
    assert "held-out rows" in page.charts["Learning curve: RMSE"]
    assert any(text.startswith("2026-03-") for text in page.charts["day"])


def test_a_saved_rankers_report_names_its_queries(run):
    pytest.importorskip("jinja2")
    frame = FRAME[["x"]].assign(grade=LATE.astype(int), q=[f"q{n // 10}" for n in range(300)])
    frame.to_csv("a.csv", index=False)
    frame.assign(grade=frame["grade"].where(frame["q"] == "q19")).to_csv("b.csv", index=False)
    run("train a.csv -t grade --qid q")

    results = run("report model.json b.csv -o b.html --metric mrr --json")

    assert Page(Path("b.html").read_text("utf-8")).after("Query")[0][0] == "q19"
    expected = run("eval model.json b.csv --metric mrr --json")["scores"]["mrr"]
    assert results["scores"]["mrr"]["first"] == pytest.approx(expected)


def test_two_models_compare_as_their_predictions_do(run):
    run("train status.csv -t status -o a.json --positive late")
    run("train status.csv -t status -o b.json --ignore x")
    a, b = (run(f"predict {m}.json status.csv --json")["probability_late"] for m in "ab")
    pd.DataFrame({"label": LATE.astype(int), "a": a, "b": b}).to_csv("scores.csv", index=False)
    options = "--metric logloss --metric aucpr --resamples 100 --seed 3"

    models = run(f"compare a.json b.json status.csv {options} --json")["scores"]
    columns = run(f"compare scores.csv --score a --score b {options} --json")["scores"]

    assert models["logloss"]["second"] == pytest.approx(metrics.log_loss(LATE, b))
    for metric, found in models.items():
        expected = isoboost.metrics.compare(metric, LATE, a, b, resamples=100, seed=3)
        for side in (found, columns[metric]):
            assert_allclose([side["low"], side["high"]], [expected.low, expected.high], 1e-4)
    assert "): a.json is better" in run("compare b.json a.json status.csv --resamples 50")


def test_columns_of_scores_are_compared_by_query(run):
    frame = pd.DataFrame(
        {"label": LATE.astype(int), "a": FRAME["x"], "b": 0, "qid": np.arange(300) // 10}
    )
    frame.to_csv("a.csv", index=False)

    results = run("compare a.csv --score a --score b --json")

    expected = isoboost.metrics.compare("mrr", LATE, frame["a"], frame["b"], qid=frame["qid"])
    assert results["queries"] == 30
    assert results["scores"]["mrr"]["low"] == pytest.approx(expected.low)


def test_quantiles_are_named_by_their_level(run):
    run("train delay.csv -t delay --objective reg:quantileerror --quantile_alpha [0.1,0.975]")

    assert list(run("predict model.json delay.csv --json")) == [
        "prediction_0.1",
        "prediction_0.975",
    ]
    assert run("explain model.json delay.csv --row 2 --json")["output"] == ["0.1", "0.975"]


def test_one_row_is_drawn_as_a_signed_waterfall(run):
    matplotlib = pytest.importorskip("matplotlib")
    run("train delay.csv -t delay")
    row = int(np.argmax((FRAME["x"] < -1) & (FRAME["day"] > "2026-03-25")))

    with matplotlib.rc_context({"svg.fonttype": "none"}):
        parts = run(f"explain model.json delay.csv --row {row + 1} --plot a.svg --json")

    assert parts == {
        k: v[row : row + 1] for k, v in run("explain model.json delay.csv --json").items()
    }
    (x,), (day,), drawn = parts["x"], parts["day"], Path("a.svg").read_text("utf-8")
    assert x < 0 < day
    for text in (
        f"{x:+#.3g}",
        f"{day:+#.3g}",
        f"x = {FRAME['x'][row]:g}",
        f"day = {FRAME['day'][row]}",
    ):
        assert f">{text}<" in drawn


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train status.csv -t status --positive early", 1, "must be 'late' or 'on time'"),
        ("train delay.csv -t delay --positive 1", 1, "does not have two classes"),
        ("train delay.csv -t delay --report delay.csv", 2, "must end in .html"),
        ("train delay.csv -t delay --report no/a.html", 1, "its folder is missing"),
        ("report a.json delay.csv", 1, "no column 'status'"),
        ("compare a.json status.csv", 2, "two models"),
        ("compare status.csv --score x", 2, "--score given twice"),
        ("compare a.json b.json both.csv", 1, "differ in their targets"),
        ("compare a.json a.json status.csv --metric ndcg", 1, "needs each row's qid"),
        ("explain a.json status.csv --row 301", 2, "from 1 to 300"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(run, line, status, message):
    run("train status.csv -t status -o a.json")
    run("train delay.csv -t delay -o b.json")
    pd.read_csv("status.csv").assign(delay=DELAY).to_csv("both.csv", index=False)
    before = set(Path().iterdir())

    assert message in run(line, status)
    assert set(Path().iterdir()) == before


def test_the_absent_extra_is_named_before_training(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)

    assert "pip install isoboost[report]" in run("train delay.csv -t delay --report", 1)
    assert not Path("model.json").exists()
