"""Importances, trees and learning curves as pictures."""

import re

import numpy as np
import pytest

import isoboost
from isoboost.core import XGBoostError
from samples import sample, trees_of

DATA = sample(rows=200, features=2)
# As a formula, the first is a syntax error.
NAMES = [r"$\frac{$ cost $", r'a"b\N &amp; |c\ '.strip()]


@pytest.fixture(scope="module")
def model():
    return isoboost.train({"max_depth": 2}, DATA.matrix(feature_names=NAMES), 4)


@pytest.fixture
def ax():
    axes = pytest.importorskip("matplotlib.figure").Figure(dpi=20).subplots()
    yield axes
    axes.figure.draw_without_rendering()


def test_importances_are_bars_in_order(model, ax):
    isoboost.plot_importance(model, ax=ax, importance_type="gain", values_format="{v:.1f}")

    scores = sorted(model.get_score(importance_type="gain").items(), key=lambda item: item[1])
    assert [label.get_text() for label in ax.get_yticklabels()] == [name for name, _ in scores]
    assert [bar.get_width() for bar in ax.patches] == [value for _, value in scores]
    assert [text.get_text() for text in ax.texts] == [f"{value:.1f}" for _, value in scores]
    assert len(scores) == 2


def test_only_the_most_important_features_may_be_shown(ax):
    isoboost.plot_importance({"a": 3, "b": 1, "c": 2}, ax=ax, max_num_features=2)

    assert [label.get_text() for label in ax.get_yticklabels()] == ["c", "a"]


@pytest.mark.parametrize("rankdir", ["TB", "LR"])
def test_a_tree_is_drawn_with_its_splits_before_their_leaves(model, ax, rankdir):
    isoboost.plot_tree(model, ax=ax, tree_idx=1, rankdir=rankdir)

    tree = trees_of(model)[1]
    leaves = [text for text in ax.texts if text.get_text().startswith("leaf=")]
    values = [float(text.get_text()[5:]) for text in leaves]
    assert values == pytest.approx(tree["split_conditions"][3:], rel=1e-5)
    root = ax.texts[0]
    name, threshold = root.get_text().rsplit("<", 1)
    assert name == NAMES[tree["split_indices"][0]]
    assert np.float32(threshold) == np.float32(tree["split_conditions"][0])
    x, y = root.get_position()
    assert all(
        y > t.get_position()[1] if rankdir == "TB" else x < t.get_position()[0] for t in leaves
    )


def test_graphviz_gets_names_as_text(model):
    pytest.importorskip("graphviz")

    sources = [isoboost.to_graphviz(model, tree_idx=i, dpi=50).source for i in range(4)]

    labels = re.findall(r'^\t\d+ \[label="((?:[^"\\]|\\.)*)"\]$', "".join(sources), re.MULTILINE)
    assert len(labels) == sum(len(tree["parents"]) for tree in trees_of(model))
    expected = {r"$\\frac{$ cost $", r"a\"b\\N &amp;amp; |c\\"}
    assert {label.rsplit("<", 1)[0] for label in labels if "<" in label} == expected
    assert "graph [dpi=50 rankdir=TB]" in sources[0]


def test_arrows_say_where_categories_and_gaps_go():
    pd = pytest.importorskip("pandas")
    pytest.importorskip("graphviz")
    frame = pd.DataFrame({"tree": pd.Categorical(["ash", "elm", "oak", None] * 5)})
    model = isoboost.train({"max_depth": 1}, isoboost.DMatrix(frame, [0, 9, 0, 0] * 5), 1)

    source = isoboost.to_graphviz(model, with_stats=True).source

    assert re.search(r'0 \[label="tree:\{elm\}\\ngain=[\d.]+\\ncover=20"\]', source)
    leaves = model.predict(isoboost.DMatrix(frame), pred_leaf=True).astype(int)
    assert f"0 -> {leaves[1]} [label=yes " in source
    assert f'0 -> {leaves[3]} [label="no, missing" ' in source


def test_learning_curves_show_the_last_metric_of_each_set(ax):
    log = {"_train": {"mae": [3, 2], NAMES[0]: [5, 4]}, NAMES[0]: {"mae": [1, 1], NAMES[0]: [7, 6]}}

    isoboost.plot_learning_curve(log, ax=ax, best_iteration=1)

    assert [list(line.get_ydata()) for line in ax.lines[:2]] == [[5, 4], [7, 6]]
    assert list(ax.lines[2].get_xdata()) == [1, 1]
    assert [text.get_text() for text in ax.get_legend().texts] == [*log, "best round (1)"]


def test_the_deviations_of_cv_become_bands(ax):
    table = isoboost.cv({"max_depth": 2}, DATA.matrix(), 3)

    isoboost.plot_learning_curve(table, ax=ax)

    mean, deviation = (np.array(table[f"test-rmse-{name}"]) for name in ("mean", "std"))
    assert list(ax.lines[1].get_ydata()) == list(mean)
    assert ax.collections[1].get_paths()[0].vertices[:, 1].max() == (mean + deviation).max()


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (lambda model: isoboost.plot_tree(model, tree_idx=4), "has 4 trees"),
        (lambda model: isoboost.plot_tree(model, rankdir="up"), "rankdir"),
        (lambda model: isoboost.plot_importance(model, xlim=3), "xlim"),
        (lambda model: isoboost.plot_importance({}), "no splits"),
        (lambda model: isoboost.plot_importance([model]), "Booster or estimator"),
        (lambda model: isoboost.plot_learning_curve({}), "no scores"),
        (lambda model: isoboost.plot_learning_curve({"a": {"b": [1]}}, metric="c"), "one of"),
    ],
)
def test_bad_use_is_refused(model, bad, words):
    with pytest.raises(XGBoostError, match=words):
        bad(model)
