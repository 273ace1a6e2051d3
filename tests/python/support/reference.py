"""Gradient boosting at its plainest: float64, no bins, every candidate tried on the rows."""

import functools
from dataclasses import dataclass

import numpy as np

GROUP_ROWS = 100  # that a category needs to join a group, unless max_cat_to_onehot is set


@dataclass
class Rule:
    eta: float = 0.3
    reg_lambda: float = 1
    reg_alpha: float = 0
    gamma: float = 0
    min_child_weight: float = 1
    max_depth: int = 4
    max_cat_to_onehot: int | None = None
    max_cat_threshold: int = 64
    max_delta_step: float = 0
    max_leaves: int = 0
    grow_policy: str = "depthwise"
    monotone_constraints: tuple = ()
    interaction_constraints: tuple = ()
    multi_strategy: str = "one_output_per_tree"

    def weight(self, g, h, bounds=(-np.inf, np.inf)):
        """One for each column of the gradients."""
        g, h = g.sum(axis=0), h.sum(axis=0)
        pull = np.sign(g) * np.maximum(abs(g) - self.reg_alpha, 0)
        return np.clip(-pull / np.where(h > 0, h + self.reg_lambda, np.inf), *bounds)

    def score(self, g, h, bounds=(-np.inf, np.inf)):
        """Twice the fall in the penalised quadratic loss, for each column."""
        w = self.weight(g, h, bounds)
        g, h = g.sum(axis=0), h.sum(axis=0)
        return -2 * (g * w + (h + self.reg_lambda) * w**2 / 2 + self.reg_alpha * abs(w))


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
    g = p - (y[:, None] == np.arange(p.shape[1]))
    return g, np.abs(g)


def groups(rule, column, codes, g, h, row_hessian):
    """Runs from both ends of the categories that have support, in the order of their weights."""
    parts = {code: (g[column == code], h[column == code]) for code in codes if code in column}
    present = ~np.isnan(column)
    apart = sum(rule.score(*part) for part in parts.values()) - rule.score(g[present], h[present])
    lead = apart.argmax()
    least = 0 if rule.max_cat_to_onehot else GROUP_ROWS * row_hessian[lead]
    supported = [code for code, (_, own) in parts.items() if own[:, lead].sum() >= least]
    order = sorted(supported, key=lambda code: rule.weight(*parts[code])[lead])
    for count in range(1, min(len(order) + 1, len(codes), rule.max_cat_threshold)):
        yield np.isin(column, order[:count])
        yield np.isin(column, order[-count:])


def candidates(rule, column, codes, g, h, row_hessian):
    """Masks of one side of each split. `codes` lists a categorical feature's codes, or is None."""
    missing = np.isnan(column)
    if codes is not None and len(codes) >= (rule.max_cat_to_onehot or 9):
        yield from groups(rule, column, codes, g, h, row_hessian)
        if rule.max_cat_to_onehot:
            return
    for value in np.unique(column[~missing]) if codes is None else codes:
        side = column < value if codes is None else column == value
        yield side
        yield side | missing


@dataclass
class Node:
    rows: np.ndarray
    bounds: tuple
    path: tuple = ()
    gain: float = 0
    children: tuple = ()


def may_split_on(rule, path, feature):
    groups = rule.interaction_constraints
    shares_a_group = any({*path, feature} <= set(group) for group in groups)
    return not groups or not path or feature in path or shares_a_group


def find_split(rule, x, codes, g, h, row_hessian, node):
    """Sets the node's gain and children, if it can split."""
    g, h = g[node.rows], h[node.rows]
    parent = rule.score(g, h, node.bounds).sum()
    node.gain = 1e-9 * abs(parent)
    for feature in range(x.shape[1] if len(node.path) < (rule.max_depth or np.inf) else 0):
        if not may_split_on(rule, node.path, feature):
            continue
        direction = (*rule.monotone_constraints, *[0] * x.shape[1])[feature]
        for side in candidates(rule, x[node.rows, feature], codes[feature], g, h, row_hessian):
            sides = side, ~side
            least = min(h[part].sum() for part in sides) / h.shape[1]
            gain = sum(rule.score(g[part], h[part], node.bounds).sum() for part in sides) - parent
            if not (least > 0 and least >= rule.min_child_weight and gain > node.gain):
                continue
            bounds = [node.bounds, node.bounds]
            if direction:
                low, high = (rule.weight(g[part], h[part], node.bounds)[0] for part in sides)
                only_missing = np.array_equal(side, np.isnan(x[node.rows, feature]))
                if direction * (high - low) < 0 and not only_missing:
                    continue
                middle = (low + high) / 2
                bounds = [(node.bounds[0], middle), (middle, node.bounds[1])]
                bounds = bounds if low < high else bounds[::-1]
            node.gain, path = gain, (*node.path, feature)
            node.children = [Node(node.rows[sides[i]], bounds[i], path) for i in (0, 1)]
    if node.gain < rule.gamma:
        node.children = ()
    return node


def grow(rule, x, codes, g, h, total_weight):
    """{a node's rows: (hessian, gain, *leaf values)}, with NaN for what does not apply."""
    most = rule.max_delta_step or np.inf
    with_split = functools.partial(find_split, rule, x, codes, g, h, h.sum(axis=0) / total_weight)
    leaves, tree = [with_split(Node(np.arange(len(x)), (-most, most)))], {}
    while len(leaves) < (rule.max_leaves or np.inf) and any(node.children for node in leaves):
        ready = [i for i, node in enumerate(leaves) if node.children]
        if rule.grow_policy == "lossguide":
            ready.sort(key=lambda i: -leaves[i].gain)
        node = leaves.pop(ready[0])
        tree[tuple(node.rows)] = (h[node.rows].sum(), node.gain, *[np.nan] * g.shape[1])
        leaves += [with_split(child) for child in node.children]
    for node in leaves:
        values = rule.eta * rule.weight(g[node.rows], h[node.rows], node.bounds)
        tree[tuple(node.rows)] = (h[node.rows].sum(), np.nan, *values)
    return tree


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
        g, h = g * weight[:, None], h * weight[:, None]
        outputs = range(margins.shape[1])
        vectors = rule.multi_strategy == "multi_output_tree"
        for k in [slice(None)] if vectors else [slice(k, k + 1) for k in outputs]:
            trees.append(grow(rule, data.x, codes, g[:, k], h[:, k], weight.sum()))
            for rows, (_, _, *values) in trees[-1].items():
                margins[list(rows), k] += np.nan_to_num(values)
    return trees, margins


def read_tree(tree, x, rows=None, node=0):
    """A tree of a model file in the form that `grow` gives."""
    rows = np.arange(len(x)) if rows is None else rows
    hessian, condition = tree["sum_hessian"][node], tree["split_conditions"][node]
    width = int(tree["tree_param"]["size_leaf_vector"])
    if tree["left_children"][node] < 0:
        first = tree["right_children"][node] * width
        values = tree["leaf_weights"][first : first + width] if width > 1 else [condition]
        return {tuple(rows): (hessian, np.nan, *values)}
    column = x[rows, tree["split_indices"][node]]
    if tree["split_type"][node]:
        entry = tree["categories_nodes"].index(node)
        start, size = tree["categories_segments"][entry], tree["categories_sizes"][entry]
        left = ~np.isin(column, tree["categories"][start : start + size])
    else:
        left = column < np.float32(condition)
    left[np.isnan(column)] = tree["default_left"][node]
    return {
        tuple(rows): (hessian, tree["loss_changes"][node], *[np.nan] * width),
        **read_tree(tree, x, rows[left], tree["left_children"][node]),
        **read_tree(tree, x, rows[~left], tree["right_children"][node]),
    }
