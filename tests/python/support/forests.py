"""Random forests in XGBoost's file layout, with plain ways to predict and explain them."""

import itertools
import json
import math
from dataclasses import dataclass, field

import numpy as np

import isoboost
from samples import saved

CODES = 40  # of feature 0, where it is categorical


@dataclass
class Node:
    cover: float
    value: np.ndarray
    id: int
    feature: int = 0
    threshold: float = 0
    codes: list | None = None
    default_left: bool = False
    children: list = field(default_factory=list)

    def side(self, value):
        if np.isnan(value):
            return int(not self.default_left)
        if self.codes is not None:
            return int(0 <= value < 2**24 and int(value) in self.codes)
        return int(value >= self.threshold)

    def leaf(self, row):
        node = self
        while node.children:
            node = node.children[node.side(row[node.feature])]
        return node

    def shares(self):
        covers = np.array([child.cover for child in self.children])
        return covers / covers.sum() if covers.sum() else np.array([0.5, 0.5])

    def mean(self, row, known):
        """[subset][output] for a mask [subset][feature] of the known features."""
        if not self.children:
            return np.tile(self.value.astype(float), (len(known), 1))
        below = np.array([child.mean(row, known) for child in self.children])
        taken = below[self.side(row[self.feature])]
        return np.where(known[:, [self.feature]], taken, np.tensordot(self.shares(), below, 1))


def random_tree(rng, features, splits, width, chain, categorical):
    def leaf(cover):
        nodes.append(Node(cover, rng.normal(size=width).astype(np.float32), len(nodes)))
        return nodes[-1]

    nodes = []
    leaves = [leaf(2.0**30)]
    for split in range(splits):
        node = leaves.pop(-1 if chain else rng.integers(len(leaves)))
        node.feature = split % features if chain else int(rng.integers(features))
        node.default_left = bool(rng.integers(2))
        # A chain goes on to the right, and so do most rows.
        node.threshold = float(rng.integers(-12, -5) if chain else rng.integers(-4, 5)) / 4
        if categorical and node.feature == 0:
            far = [10**6] * int(rng.integers(2))
            node.codes = sorted(rng.choice(CODES, 15, replace=False).tolist() + far)
        share = rng.choice([0, 1 / 16, 1 / 4] if chain else [0, 1 / 16, 1 / 4, 1 / 2, 3 / 4, 1])
        node.children = [leaf(node.cover * share), leaf(node.cover * (1 - share))]
        leaves += node.children
    return nodes


def tree_record(nodes, index, features):
    width = len(nodes[0].value)
    parents = {child.id: node.id for node in nodes for child in node.children}
    leaves = {node.id: place for place, node in enumerate(n for n in nodes if not n.children)}
    sets = [node for node in nodes if node.codes]
    record = {
        "id": index,
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(features),
            "num_nodes": str(len(nodes)),
            "size_leaf_vector": str(width),
        },
        "left_children": [n.children[0].id if n.children else -1 for n in nodes],
        "right_children": [
            n.children[1].id if n.children else leaves[n.id] if width > 1 else -1 for n in nodes
        ],
        "parents": [parents.get(n.id, -1 if width > 1 else 2**31 - 1) for n in nodes],
        "split_indices": [n.feature for n in nodes],
        "split_conditions": [n.threshold if n.children else float(n.value[0]) for n in nodes],
        "split_type": [int(n.codes is not None) for n in nodes],
        "default_left": [int(n.default_left) for n in nodes],
        "base_weights": [float(value) for n in nodes for value in n.value],
        "loss_changes": [1.0] * len(nodes),
        "sum_hessian": [float(n.cover) for n in nodes],
        "categories": [code for n in sets for code in n.codes],
        "categories_nodes": [n.id for n in sets],
        "categories_segments": np.cumsum([0] + [len(n.codes) for n in sets])[:-1].tolist(),
        "categories_sizes": [len(n.codes) for n in sets],
    }
    if width > 1:
        record["leaf_weights"] = [float(value) for i in leaves for value in nodes[i].value]
    return record


class Forest:
    """With an intercept of 0.5, leaves of every cover down to none, and perhaps dropout weights."""

    def __init__(
        self,
        features=5,
        rounds=3,
        splits=12,
        outputs=1,
        parallel=1,
        vector=False,
        chain=False,
        categorical=False,
        dropout=False,
    ):
        rng = np.random.default_rng(splits)
        self.features, self.outputs, self.categorical = features, outputs, categorical
        self.rounds, self.parallel, self.dropout = rounds, parallel, dropout
        self.firsts = np.repeat(np.arange(1 if vector else outputs), parallel).tolist() * rounds
        width = outputs if vector else 1
        self.trees = [
            random_tree(rng, features, 0 if i == 1 else splits, width, chain, categorical)
            for i in range(len(self.firsts))
        ]
        self.weights = np.float32(rng.random(len(self.trees)) if dropout else [1] * len(self.trees))

    def booster(self, device="cpu"):
        params = (
            {"objective": "multi:softprob", "num_class": self.outputs} if self.outputs > 1 else {}
        )
        document = json.loads(saved(isoboost.Booster({**params, "base_score": 0.5})))
        learner, count = document["learner"], len(self.trees)
        learner["learner_model_param"]["num_feature"] = str(self.features)
        model = learner["gradient_booster"]["model"]
        model["trees"] = [tree_record(tree, i, self.features) for i, tree in enumerate(self.trees)]
        model["tree_info"] = self.firsts
        model["iteration_indptr"] = list(range(0, count + 1, count // self.rounds))
        model["gbtree_model_param"].update(
            num_trees=str(count), num_parallel_tree=str(self.parallel)
        )
        if self.dropout:
            model["weight_drop"] = self.weights.tolist()
        return isoboost.Booster({"device": device}, model_file=json.dumps(document).encode())

    def rows(self, count, seed=0):
        """Many lie on thresholds or are missing, and some codes are none."""
        rng = np.random.default_rng(seed)
        x = np.round(rng.normal(size=(count, self.features)) * 4) / 4
        if self.categorical:
            x[:, 0] = rng.choice([-1, 2.5, 10**6, 2**25, *range(CODES)], count)
        x[rng.random(x.shape) < 0.1] = np.nan
        return x.astype(np.float32)

    def parts(self, begin=0, end=None):
        """Each tree's root, weight and slice of the outputs."""
        size = len(self.trees) // self.rounds
        for i in range(begin * size, (end or self.rounds) * size):
            root, first = self.trees[i][0], self.firsts[i]
            yield root, self.weights[i], slice(first, first + len(root.value))

    def margins(self, x, begin=0, end=None):
        margins = np.full((len(x), self.outputs), 0.5, np.float32)
        for root, weight, outputs in self.parts(begin, end):
            margins[:, outputs] += weight * np.array([root.leaf(row).value for row in x])
        return margins

    def game(self, row, background=None):
        """The margins for every subset of known features, with an axis of two for each feature."""
        known = np.array(list(itertools.product([False, True], repeat=self.features)))
        if background is not None:
            values = np.mean([self.margins(np.where(known, row, b)) for b in background], axis=0)
        else:
            values = np.full((len(known), self.outputs), 0.5)
            for root, weight, outputs in self.parts():
                values[:, outputs] += weight * root.mean(row, known)
        return values.reshape((2,) * self.features + (-1,))


def shapley_mean(game, *players):
    """The Shapley value of one player, or the interaction index of two, by the definition."""
    for player in sorted(players, reverse=True):
        game = game.take(1, player) - game.take(0, player)
    others = game.ndim - 1
    sizes = np.indices(game.shape[:-1]).sum(axis=0)
    weights = np.array([1 / ((others + 1) * math.comb(others, n)) for n in range(others + 1)])
    return np.tensordot(weights[sizes], game, others)


def contributions(game):
    """[output][feature], then the bias."""
    count = game.ndim - 1
    return np.array([*(shapley_mean(game, i) for i in range(count)), game[(0,) * count]]).T


def interactions(game):
    own = contributions(game)
    result = np.zeros((*own.shape, own.shape[1]))
    for i, j in itertools.combinations(range(game.ndim - 1), 2):
        result[:, i, j] = result[:, j, i] = shapley_mean(game, i, j) / 2
    diagonal = np.arange(own.shape[1])
    result[:, diagonal, diagonal] = own - result.sum(axis=2)
    return result


KINDS = {
    "plain": {},
    "categorical": {"categorical": True},
    "classes": {"outputs": 3, "parallel": 2, "rounds": 2},
    "vector": {"outputs": 3, "vector": True, "dropout": True, "categorical": True},
    "dropout": {"dropout": True},
    "chain": {"features": 10, "splits": 40, "chain": True},
}
