"""Model files of each kind and release, damaged ones, and saving that fails half way."""

import json
import random
import re
import signal
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import isoboost
import locations
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import learner_of, sample, saved

FIXTURES = locations.FIXTURES / "xgboost"  # from make_xgboost_models.py
RECORDS = {
    release: json.loads((FIXTURES / release / "predictions.txt").read_text())
    for release in ("1.7", "2.1", "3.2", "3.4", "3.5")
}
MODELS = [(release, kind) for release, record in RECORDS.items() for kind in record["models"]]
ROWS = np.float32(RECORDS["3.4"]["rows"])
TOWNS = {
    "ascii": ["Rome", "Berlin", "Oslo", "Bergen"],
    "accents": ["Berlin", "Köln", "Paris", "Rome"],
    "scripts": ["東京", "Łódź", "Kyiv", "Köln"],
}


def load(release, kind, suffix="json"):
    return isoboost.Booster(model_file=FIXTURES / release / f"{kind}.{suffix}")


def margins_of(model):
    return model.inplace_predict(ROWS, predict_type="margin")


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("release", "kind"), MODELS)
def test_xgboosts_files_predict_as_they_did(release, kind):
    expected = RECORDS[release]["models"][kind]
    text, binary = load(release, kind), load(release, kind, "ubj")

    assert saved(text) == saved(binary)
    assert text.num_boosted_rounds() == 2
    assert_close(margins_of(text), expected["margins"])
    assert_close(text.inplace_predict(ROWS), expected["values"])
    assert_close(margins_of(text[0]), expected["first_round"])
    assert saved(isoboost.Booster(model_file=text.save_raw())) == saved(text)


@pytest.mark.parametrize(("release", "kind"), MODELS)
def test_xgboost_loads_each_kind_that_we_save(release, kind):
    xgboost = import_xgboost(needs_3_4=release >= "3.4" and "dart" in kind)
    for form in ("json", "ubj"):
        with xgboost.config_context(verbosity=0):
            theirs = xgboost.Booster({"nthread": 1}, model_file=load(release, kind).save_raw(form))
            assert_close(margins_of(theirs), RECORDS[release]["models"][kind]["margins"])


@pytest.mark.parametrize("kind", sorted(RECORDS["3.4"]["models"].keys() - {"pruned"}))
def test_we_save_the_trees_as_xgboost_did(kind):
    theirs = json.loads((FIXTURES / "3.4" / f"{kind}.json").read_text())["learner"]
    ours = learner_of(load("3.4", kind))
    expected = theirs["gradient_booster"]
    if weights := expected["model"].pop("weight_drop", None):  # we keep the older layout
        expected = {"gbtree": expected, "name": "dart", "weight_drop": weights}
    assert ours["gradient_booster"] == expected
    shape = theirs["learner_model_param"]
    if "," not in shape["base_score"]:
        shape["base_score"] = shape["base_score"].strip("[]")
    assert ours["learner_model_param"] == shape


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("given", "written"), [(0.25, "2.5E-1"), ([0.5, 0, 2], "[5E-1,0E0,2E0]")])
def test_an_intercept_that_outputs_share_is_saved_as_a_number(given, written):
    """XGBoost before 3.1 reads only that form rightly."""
    data = sample("multiclass", 100)
    ours = data.train(1, base_score=given)

    assert learner_of(ours)["learner_model_param"]["base_score"] == written
    theirs = import_xgboost().Booster({"nthread": 1}, model_file=ours.save_raw())
    assert_close(theirs.inplace_predict(data.x), ours.inplace_predict(data.x))


def towns_frame(kind):
    return pd.DataFrame({"town": pd.Categorical(TOWNS[kind], TOWNS[kind])})


def assert_knows_the_towns(model, kind):
    """The model predicts each town's place in the list, whatever codes a frame gives them."""
    recoded = towns_frame(kind).apply(lambda towns: towns.cat.reorder_categories(TOWNS[kind][::-1]))
    assert_close(model.inplace_predict(recoded), [0, 1, 2, 3])


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize(("release", "kind"), [("3.2", "ascii"), *(("3.5", k) for k in TOWNS)])
def test_xgboosts_text_categories_load(release, kind, suffix):
    assert_knows_the_towns(load(release, f"towns_{kind}", suffix), kind)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("kind", ["accents", "scripts"])
def test_categories_that_xgboost_cut_are_refused(kind, suffix):
    with pytest.raises(XGBoostError, match=r"enc\[0\].*XGBoost before 3.4 cuts.*'Cut categories'"):
        load("3.2", f"towns_{kind}", suffix)


@pytest.mark.parametrize("kind", ["accents", "scripts"])
def test_the_documented_repair_restores_cut_categories(tmp_path, monkeypatch, kind):
    page = (locations.ROOT / "docs" / "model-files.md").read_text()
    repair = re.search(r"# Cut categories\n.*?```python\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "old.json").write_bytes((FIXTURES / "3.2" / f"towns_{kind}.json").read_bytes())
    monkeypatch.chdir(tmp_path)
    names = {"frame": towns_frame(kind), "isoboost": isoboost}

    exec(repair, names)

    assert_knows_the_towns(names["model"], kind)


def test_our_first_releases_text_categories_load_whole():
    """Never regenerate this file: it stands for those that users have saved."""
    assert_knows_the_towns(
        isoboost.Booster(model_file=FIXTURES.parent / "format_1_text.json"), "scripts"
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["json", "ubj"])
@pytest.mark.parametrize("kind", TOWNS)
def test_xgboost_reads_our_text_categories_without_a_warning(kind, form):
    xgboost = import_xgboost(needs_3_4=kind == "accents", needs_3_5=kind == "scripts")
    matrix = isoboost.DMatrix(towns_frame(kind), [0, 1, 2, 3])
    ours = isoboost.train({"eta": 1, "lambda": 0}, matrix, 1)

    assert_knows_the_towns(xgboost.Booster({"nthread": 1}, model_file=ours.save_raw(form)), kind)


@pytest.mark.parametrize("release", RECORDS)
def test_each_releases_configuration_loads(release):
    model = isoboost.Booster()
    with isoboost.config_context(verbosity=0):
        model.load_config((FIXTURES / release / "config.txt").read_text())

    booster = json.loads(model.save_config())["learner"]["gradient_booster"]
    trees, dropout = booster["tree_train_param"], booster["dart_train_param"]
    assert (trees["eta"], trees["max_depth"], dropout["rate_drop"]) == ("0.25", "2", "0.5")


@pytest.mark.parametrize("kind", ["forest", "vector", "vector_dart", "dart", "pruned", "targets"])
def test_training_goes_on_with_the_same_kind_of_round(kind):
    start = load("3.4", kind)
    shape = (len(ROWS), 2) if kind.startswith(("vector", "targets")) else len(ROWS)

    longer = isoboost.train({}, isoboost.DMatrix(ROWS, np.ones(shape)), 1, xgb_model=saved(start))

    assert longer[:2].get_dump() == start.get_dump()
    assert len(longer[2].get_dump()) == len(start[1].get_dump())
    assert ("leaf=[" in longer[2].get_dump()[0]) == kind.startswith("vector")


@pytest.mark.parametrize("given", [{}, {"num_parallel_tree": 3}])
def test_a_files_kind_of_round_ends_when_another_is_loaded(given):
    data = sample("multiclass", 100)
    earlier = data.train(1, multi_strategy="multi_output_tree", num_parallel_tree=2)
    model = isoboost.Booster(given, model_file=saved(earlier))

    model.load_model(saved(data.train(1)))
    model.update(data.matrix(), 1)

    assert len(model[1].get_dump()) == 3 * given.get("num_parallel_tree", 1)


@pytest.mark.parametrize(
    "params",
    [
        {"multi_strategy": "multi_output_tree", "num_parallel_tree": 2, "subsample": 0.8},
        {"multi_strategy": "multi_output_tree", "grow_policy": "lossguide", "max_leaves": 5},
        {"multi_strategy": "multi_output_tree", "gamma": 1e9},
        {"multi_strategy": "multi_output_tree", "one_drop": True},
        {"sketch_outputs": 2},
        {"num_parallel_tree": 2, "one_drop": True},
    ],
    ids=str,
)
def test_xgboost_loads_each_kind_that_we_train(params):
    xgboost = import_xgboost(needs_3_4=True)
    data = sample("multiclass", 300, categories=(9,))
    model = data.train(2, max_depth=3, **params)
    mixed = isoboost.train(
        {"multi_strategy": "one_output_per_tree"}, data.matrix(), 1, xgb_model=model
    )
    for ours, form in ((model, "json"), (model, "ubj"), (mixed, "ubj")):
        theirs = xgboost.Booster({"nthread": 1}, model_file=ours.save_raw(form))
        assert_close(theirs.inplace_predict(data.x), ours.inplace_predict(data.x))


def test_a_file_sets_only_its_objectives_parameters():
    text = (FIXTURES / "3.4" / "binary.json").read_text()
    planted = '"scale_pos_weight":"3","device":"cuda:5","eta":"9","objective":"reg:gamma"'

    model = isoboost.Booster(model_file=text.replace('"scale_pos_weight":"1"', planted).encode())

    expected = isoboost.Booster({"scale_pos_weight": 3}, model_file=text.encode())
    assert model.save_config() == expected.save_config()
    assert saved(model) == saved(expected)


def test_an_old_estimators_attributes_are_kept():
    assert json.loads(load("1.7", "estimator").attr("scikit_learn"))["classes_"] == [0, 1, 2]


def test_the_old_binary_format_is_refused_by_name():
    with pytest.raises(XGBoostError, match=r"old binary format.*not implemented"):
        isoboost.Booster(model_file=FIXTURES / "1.7" / "binary.old")


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_dump_is_refused_as_one(tmp_path, form):
    sample(rows=50).train(1).dump_model(tmp_path / "trees", dump_format=form)
    with pytest.raises(XGBoostError, match=r"a dump of trees.*save_model"):
        isoboost.Booster(model_file=tmp_path / "trees")
    with pytest.raises(XGBoostError, match="configuration is neither JSON"):
        isoboost.Booster().load_config("[]")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"right_children": [2, 4, 6, 0, 1, 2, 4]}, "right_children has 4 at index 6"),
        ({"left_children": [1, 3, 3, -1, -1, -1, -1]}, "reaches node 3 twice"),
        ({"left_children": [1, 3, -1, -1, -1, -1, -1]}, "does not reach"),
        ({"leaf_weights": [0.0] * 7}, "leaf_weights has 7 entries, but needs 8"),
        ({"leaf_weights": [float("nan")] * 8}, "leaves must be finite"),
        ({"size_leaf_vector": "1000000"}, "needs 4000000"),
        ({"size_leaf_vector": "3", "leaf_weights": [0.0] * 12}, "the model has 2 outputs"),
    ],
)
def test_damaged_vector_leaves_are_refused(changes, message):
    document = json.loads((FIXTURES / "3.4" / "vector.json").read_text())
    tree = document["learner"]["gradient_booster"]["model"]["trees"][0]
    for key, value in changes.items():
        (tree if key in tree else tree["tree_param"])[key] = value
    with pytest.raises(XGBoostError, match=message):
        isoboost.Booster(model_file=json.dumps(document).encode())


@pytest.mark.parametrize("opening", [b'{"a":', b"{U\x01a"])
def test_deep_nesting_is_refused(opening):
    with pytest.raises(XGBoostError, match="nesting is deeper than 64"):
        isoboost.Booster(model_file=opening * 1_000_000)


def places_in(node):
    for key in range(len(node)) if isinstance(node, list) else node:
        yield node, key
        if isinstance(node[key], (list, dict)):
            yield from places_in(node[key])


def test_a_file_with_a_wrong_value_is_refused_or_usable():
    """The fuzzers stop at the model; this goes on through the booster."""
    rng, matrix = random.Random(0), isoboost.DMatrix(ROWS, np.arange(len(ROWS)) % 2)
    texts = [(FIXTURES / release / f"{kind}.json").read_text() for release, kind in MODELS]
    wrong = {
        int: [-1, 0, 1, 2, 6, 2**31 - 1, 2**40],
        float: [0.0, -1.0, 3e38, float("inf"), float("nan")],
        str: ["0", "1", "2", "5", "1000", "[]", "[2E0,1E0]", "multi:softmax", "rank:map", "dart"],
    }
    outcomes = []
    for _ in range(400):
        document = json.loads(rng.choice(texts))
        kind = rng.choice([int, float, str, str, list])
        node, key = rng.choice([(n, k) for n, k in places_in(document) if type(n[k]) is kind])
        node[key] = node[key][1:] if kind is list else rng.choice(wrong[kind])
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                model = isoboost.Booster(model_file=json.dumps(document).encode())
                assert len(model.predict(matrix)) == len(model.predict(matrix, pred_leaf=True))
                model.predict(matrix, pred_contribs=True)
                model.get_dump()
                model.load_config(model.save_config())
                model.update(matrix, 0)
                assert saved(model.copy()) == saved(model)
            outcomes.append("usable")
        except XGBoostError as error:
            outcomes.append("refused" if " " in str(error) else "unexplained")
    assert set(outcomes) == {"usable", "refused"}


SAVE_WITH_A_LIMIT = """
import resource, signal, sys
import isoboost
model = isoboost.Booster(model_file=sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if sys.argv[3] == "killed" else signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
try:
    model.save_model(sys.argv[2])
except ValueError as error:
    sys.exit(str(error))
"""


@pytest.mark.parametrize("fate", ["killed", "refused"])
def test_a_save_that_stops_half_way_leaves_the_old_file(tmp_path, child_environment, fate):
    """A limit on file size stands for a full disk, and its signal for a kill in mid-write."""
    pytest.importorskip("resource", reason="there is no limit on the size of files")
    path, old = tmp_path / "model.json", saved(sample(rows=20).train(1))
    path.write_bytes(old)
    arguments = ["-B", "-c", SAVE_WITH_A_LIMIT, FIXTURES / "3.4" / "regression.json", path, fate]

    child = subprocess.run([sys.executable, *arguments], env=child_environment, capture_output=True)

    assert path.read_bytes() == old
    others = [other.stat().st_size for other in tmp_path.iterdir() if other != path]
    if fate == "killed":
        assert (child.returncode, others) == (-signal.SIGXFSZ, [500])
    else:
        assert (b"Cannot write" in child.stderr, others) == (True, [])
