"""Gradient boosting at its plainest: float64, no bins, every candidate tried on the rows."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Rule:
    eta: float = 0.3
    reg_lambda: float = 1
    reg_alpha: float = 0
    gamma: float = 0
    min_child_weight: float = 1
    max_depth: int = 4
    max_cat_to_onehot: int = 4
    max_cat_threshold: int = 64

    def weight(self, g, h):
        pull = np.sign(g.sum()) * max(abs(g.sum()) - self.reg_alpha, 0)
        return -pull / (h.sum() + self.reg_lambda) if h.sum() > 0 else 0.0

    def score(self, g, h):
        return self.weight(g, h) ** 2 * (h.sum() + self.reg_lambda)


def softmax(margins):
    powers = np.exp(margins - margins.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def sigmoid(margins):
    return 1 / (1 + np.exp(-margins))


def gradients(objective, margins, y):
    """Both of shape (rows, outputs)."""
    if objective == "reg:squarederror":
        return margins - y[:, None], np.ones_like(margins)
    if objective == "binary:logistic":
        p = sigmoid(margins)
        return p - y[:, None], p * (1 - p)
    p = softmax(margins)
    return p - (y[:, None] == np.arange(p.shape[1])), 2 * p * (1 - p)


def candidates(rule, column, codes, g, h):
    """Masks of one side of each split. `codes` lists a categorical feature's codes, or is None."""
    missing = np.isnan(column)
    if codes is not None and len(codes) >= rule.max_cat_to_onehot:
        order = sorted(codes, key=lambda code: rule.weight(g[column == code], h[column == code]))
        for count in range(1, min(len(codes), rule.max_cat_threshold)):
            yield np.isin(column, order[:count])
            yield np.isin(column, order[-count:])
        return
    for value in np.unique(column[~missing]) if codes is None else codes:
        side = column < value if codes is None else column == value
        yield side
        yield side | missing


def grow(rule, x, codes, g, h, rows, depth=0):
    """{a node's rows: (hessian, gain, leaf value)}, with NaN for what does not apply."""
    node_g, node_h = g[rows], h[rows]
    parent = rule.score(node_g, node_h)
    best_gain, best_side = 1e-9 * parent, None
    for feature in range(x.shape[1] if depth < (rule.max_depth or np.inf) else 0):
        for side in candidates(rule, x[rows, feature], codes[feature], node_g, node_h):
            least = min(node_h[side].sum(), node_h[~side].sum())
            if least > 0 and least >= rule.min_child_weight:
                gain = sum(rule.score(node_g[part], node_h[part]) for part in (side, ~side))
                if gain - parent > best_gain:
                    best_gain, best_side = gain - parent, side
    if best_side is None or best_gain < rule.gamma:
        return {tuple(rows): (node_h.sum(), np.nan, rule.eta * rule.weight(node_g, node_h))}
    return {
        tuple(rows): (node_h.sum(), best_gain, np.nan),
        **grow(rule, x, codes, g, h, rows[best_side], depth + 1),
        **grow(rule, x, codes, g, h, rows[~best_side], depth + 1),
    }


def boost(rule, data, margins, rounds):
    """The trees, as `grow` gives them and in the file's order, and the final margins."""
    margins, trees = margins.astype(np.float64), []
    weight = np.ones(len(data.y)) if data.weight is None else data.weight.astype(np.float64)
    codes = [
        np.unique(column[~np.isnan(column)]) if kind == "c" else None
        for column, kind in zip(data.x.T, data.types or "q" * data.x.shape[1], strict=True)
    ]
    for _ in range(rounds):
        g, h = gradients(data.params["objective"], margins, data.y)
        for k in range(margins.shape[1]):
            everyone = np.arange(len(weight))
            trees.append(grow(rule, data.x, codes, g[:, k] * weight, h[:, k] * weight, everyone))
            for rows, (_, _, value) in trees[-1].items():
                margins[list(rows), k] += np.nan_to_num(value)
    return trees, margins


def read_tree(tree, x, rows=None, node=0):
    """A tree of a model file in the form that `grow` gives."""
    rows = np.arange(len(x)) if rows is None else rows
    hessian, condition = tree["sum_hessian"][node], tree["split_conditions"][node]
    if tree["left_children"][node] < 0:
        return {tuple(rows): (hessian, np.nan, condition)}
    column = x[rows, tree["split_indices"][node]]
    if tree["split_type"][node]:
        entry = tree["categories_nodes"].index(node)
        start, size = tree["categories_segments"][entry], tree["categories_sizes"][entry]
        left = ~np.isin(column, tree["categories"][start : start + size])
    else:
        left = column < np.float32(condition)
    left[np.isnan(column)] = tree["default_left"][node]
    return {
        tuple(rows): (hessian, tree["loss_changes"][node], np.nan),
        **read_tree(tree, x, rows[left], tree["left_children"][node]),
        **read_tree(tree, x, rows[~left], tree["right_children"][node]),
    }
