"""Dumps, importances and tables of trees, against XGBoost's and against predictions."""

import inspect
import io
import json
import locale
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import isoboost
import locations
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import sample, saved, trees_of

MODELS = locations.FIXTURES / "xgboost" / "3.4"
KINDS = ["regression", "categorical", "pruned", "forest", "dart", "vector", "targets"]
ODD_NAMES = ['say "a"', "back\\slash\\N", "two\nlines", "R&amp;D \x01 é", "{nid}"]


@pytest.fixture
def xgboost():
    return import_xgboost(needs_3_4=True)


def both(xgboost, kind):
    return (library.Booster(model_file=MODELS / f"{kind}.json") for library in (isoboost, xgboost))


def leaf_in_dump(node, row):
    """Follows a JSON dump as its readers do. `row` maps names to values."""
    while "leaf" not in node:
        value, condition = row[node["split"]], node.get("split_condition")
        if condition is None:
            branch = "yes" if value == 1 else "no"
        elif np.isnan(value):
            branch = "missing"
        elif isinstance(condition, list):
            branch = "yes" if value in condition else "no"
        else:
            branch = "yes" if value < np.float32(condition) else "no"
        node = next(child for child in node["children"] if child["nodeid"] == node[branch])
    return node["leaf"]


def chain(depth):
    """A model whose one tree has a leaf to the left of each split."""
    document = json.loads(saved(sample(rows=50).train(1)))
    tree = document["learner"]["gradient_booster"]["model"]["trees"][0]
    count = 2 * depth + 1
    inner = [i % 2 == 0 and i < count - 1 for i in range(count)]
    for key in ("parents", "split_indices", "default_left", "split_type"):
        tree[key] = [0] * count
    for key in ("base_weights", "loss_changes", "sum_hessian"):
        tree[key] = [1.0] * count
    tree["split_conditions"] = [float(i) for i in range(count)]
    tree["left_children"] = [i + 1 if split else -1 for i, split in enumerate(inner)]
    tree["right_children"] = [i + 2 if split else -1 for i, split in enumerate(inner)]
    tree["tree_param"]["num_nodes"] = str(count)
    return isoboost.Booster(model_file=json.dumps(document).encode())


@pytest.mark.parametrize("kind", KINDS)
def test_dumps_are_xgboosts(xgboost, kind, tmp_path):
    ours, theirs = both(xgboost, kind)
    styles = {
        "edge": {"yes_color": "red"},
        "leaf_node_params": {"shape": "box"},
        "graph_attrs": {"rankdir": "LR"},
    }
    for form in ("text", "json", "dot", "dot:" + json.dumps(styles)):
        for stats in (False, True):
            assert ours.get_dump("", stats, form) == theirs.get_dump("", stats, form)
    for form in ("text", "json"):
        ours.dump_model(tmp_path / "ours", dump_format=form)
        theirs.dump_model(tmp_path / "theirs", dump_format=form)
        assert (tmp_path / "ours").read_text() == (tmp_path / "theirs").read_text()


@pytest.mark.parametrize("kind", KINDS)
def test_importances_and_tables_are_xgboosts(xgboost, kind):
    ours, theirs = both(xgboost, kind)
    for name in ("weight", "gain", "cover", "total_gain", "total_cover"):
        assert ours.get_score("", name) == pytest.approx(theirs.get_score("", name), rel=1e-6)
    pd.testing.assert_frame_equal(ours.trees_to_dataframe(), theirs.trees_to_dataframe())
    for bins in (None, 1):
        expected = theirs.get_split_value_histogram("f0", bins=bins)
        pd.testing.assert_frame_equal(ours.get_split_value_histogram("f0", bins=bins), expected)


def test_inspection_has_xgboosts_signatures(xgboost):
    for name, function in vars(isoboost._describe.booster_methods.Inspectable).items():
        if name[0] != "_":
            ours, theirs = (
                [(p.name, p.default) for p in inspect.signature(f).parameters.values()]
                for f in (function, getattr(xgboost.Booster, name))
            )
            assert ours == theirs


def test_importances_add_up_the_saved_splits():
    model = sample(categories=(5,)).train(3)
    splits = pd.DataFrame(
        (f"f{feature}", gain, cover)
        for tree in trees_of(model)
        for left, feature, gain, cover in zip(
            *(tree[k] for k in ("left_children", "split_indices", "loss_changes", "sum_hessian")),
            strict=True,
        )
        if left >= 0
    ).groupby(0)

    assert model.get_fscore() == splits.size().to_dict()
    for name, column in (("gain", 1), ("cover", 2)):
        assert model.get_score("", name) == pytest.approx(splits[column].mean().to_dict())
        assert model.get_score("", f"total_{name}") == pytest.approx(splits[column].sum().to_dict())


def test_following_a_dump_gives_the_prediction():
    """With integers beyond int32, flags, categories, and splits of missing from present."""
    data = sample(rows=400, categories=(6,))
    x = data.x.copy()
    x[:, 0] = np.round(x[:, 0] * 4) * 2**40
    x[:, 1] = x[:, 1] > 0
    x[:, 2] = np.where(x[:, 2] > 0, 1, np.nan)
    x[:, 3] *= 1e-30
    y = data.y + 3 * x[:, 1] + 2 * np.isnan(x[:, 2]) + x[:, 3] * 1e30
    names = [*ODD_NAMES, "kind"]
    matrix = isoboost.DMatrix(x, y, feature_names=names, feature_types=["int", *"iiqqc"])
    model = isoboost.train({"base_score": 0}, matrix, 3)

    trees = [json.loads(text) for text in model.get_dump(with_stats=True, dump_format="json")]

    rows = [dict(zip(names, row, strict=True)) for row in x]
    followed = [sum(leaf_in_dump(tree, row) for tree in trees) for row in rows]
    assert_allclose(followed, model.predict(matrix), atol=1e-5)
    assert set(model.get_score()) == set(names)
    assert f"<{2**40}]" in "".join(model.get_dump())
    nodes = len(trees_of(model)[0]["left_children"])
    assert len(model.get_dump()[0].splitlines()) == nodes


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_odd_names_as_they_are():
    data = sample(rows=400)
    model = isoboost.train({}, isoboost.DMatrix(data.x, data.y, feature_names=ODD_NAMES), 1)
    source = model.get_dump(dump_format="dot")[0].encode()

    drawn = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout

    for shown in ("say &quot;a&quot;", "back\\slash\\N", ">two<", "R&amp;amp;D \\u0001 é", "{nid}"):
        assert shown in drawn.decode()


def test_a_very_deep_tree_needs_no_deep_stack():
    depth = 30_000
    model = chain(depth)
    for form, mark in (("text", "leaf="), ("json", '"leaf"'), ("dot", "leaf=")):
        (text,) = model.get_dump(dump_format=form)
        assert text.count(mark) == depth + 1
        assert len(text) < 1000 * depth
    assert model.get_fscore() == {"f0": depth}
    tree = json.loads(chain(200).get_dump(dump_format="json")[0])
    assert leaf_in_dump(tree, {"f0": 301.0}) == 303


def test_a_locale_with_decimal_commas_changes_nothing():
    model = sample().train(1)
    texts = lambda: (model.get_dump(with_stats=True), model.save_config(), saved(model))  # noqa: E731
    expected, before = texts(), locale.setlocale(locale.LC_ALL)
    try:
        locale.setlocale(locale.LC_ALL, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("the locale de_DE is not installed")
    try:
        assert texts() == expected
    finally:
        locale.setlocale(locale.LC_ALL, before)


def test_a_feature_map_names_and_types_the_features(tmp_path):
    model = isoboost.train({}, isoboost.DMatrix([[0.5, 0], [2.5, 0]] * 4, [0, 1] * 4), 1)
    fmap, out = tmp_path / "map.txt", io.StringIO()
    fmap.write_text("0\tnumber of rooms\tint\r\n\r\n1 spare q\r\n")

    model.dump_model(out, fmap)

    assert out.getvalue().startswith("booster[0]:\n0:[number of rooms<3] yes=1,no=2,missing=2\n")
    assert model.get_score(fmap) == {"number of rooms": 1}
    assert list(model.trees_to_dataframe(fmap)["Feature"]) == ["number of rooms", "Leaf", "Leaf"]
    table = model.get_split_value_histogram("number of rooms", fmap, as_pandas=False)
    assert table.tolist() == [[3, 1]]
    for bad in ("1 a q", "0 a x", "0 a q\n1 a q", "0 q"):
        fmap.write_text(bad)
        with pytest.raises(XGBoostError, match="of the feature map"):
            model.get_dump(fmap)


def test_bad_requests_are_refused_and_an_empty_model_is_empty():
    model = sample(categories=(5,)).train(1)
    for action, message in [
        (lambda: model.get_score(importance_type="size"), "total_cover"),
        (lambda: model.get_dump(dump_format="xml"), "'xml'"),
        (lambda: model.get_dump(dump_format='dot:{"edge":{"a":"b"}}'), "yes_color"),
        (lambda: model.get_dump(dump_format='dot:{"graph_attrs":{"]":"b"}}'), "Graphviz"),
        (lambda: model.get_dump("/no/such/map"), "Cannot read"),
        (lambda: model.get_split_value_histogram("f5"), "categorical"),
    ]:
        with pytest.raises(XGBoostError, match=message):
            action()
    empty = isoboost.Booster()
    assert (empty.get_dump(), empty.get_score(), len(empty.trees_to_dataframe())) == ([], {}, 0)


def test_categories_come_back_in_the_order_of_their_codes():
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(
        {
            "x": [1.0, 2.0],
            "tree": pd.Categorical(["ash", "松"], ["松", "ash"]),
            "zone": pd.Categorical(np.array([7, 200], np.uint8)),
        }
    )
    model = isoboost.train({}, isoboost.DMatrix(frame, [0, 1]), 1)

    (_, x), (name, tree), (_, zone) = model.get_categories(export_to_arrow=True).to_arrow()

    assert (x, name, tree.to_pylist()) == (None, "tree", ["松", "ash"])
    assert (zone.to_pylist(), str(zone.type)) == ([7, 200], "uint8")
    assert not model.get_categories().empty()
    assert sample().train(1).get_categories().empty()
