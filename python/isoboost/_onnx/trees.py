"""Saved trees as one TreeEnsembleRegressor, whose every branch tests `value < threshold`."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._describe.tree_table import category_sets, leaf_values
from .graph import ML, Graph

_LOWEST = np.finfo(np.float32).min
# More runs of codes than this are searched by halves. Runtimes recurse along a chain of branches.
_CHAINED_RUNS = 4


class _Node(NamedTuple):
    """Its fields have the names of the operator's attributes. The defaults make a leaf."""

    treeids: int
    nodeids: int
    modes: str = "LEAF"
    featureids: int = 0
    values: float = 0.0
    truenodeids: int = 0
    falsenodeids: int = 0
    missing_value_tracks_true: int = 0


class Ensemble:
    """`dtype` is that of the rows."""

    def __init__(self, dtype: Any) -> None:
        self._dtype = dtype
        self._nodes: list[_Node] = []
        self._targets: list[tuple[int, int, int, float]] = []
        self._tree = 0
        self._numbers = itertools.count()

    def add_tree(
        self, tree: dict[str, Any], output: int, weight: float, exact: dict[int, float]
    ) -> None:
        """`exact` has, by node, the thresholds that lie inside a float32."""
        thresholds = self._float32_thresholds(tree["split_conditions"]).tolist()
        sets, lefts, rights = category_sets(tree), tree["left_children"], tree["right_children"]
        # Nodes are numbered anew as they are reached, since pruning leaves gaps.
        self._numbers, waiting = itertools.count(1), [(0, 0)]
        for node, number in waiting:
            if lefts[node] < 0:
                values = np.float32(weight) * np.array(leaf_values(tree, node), np.float32)
                self._add_leaf(number, output, values.tolist())
                continue
            left, right = next(self._numbers), next(self._numbers)
            waiting += [(lefts[node], left), (rights[node], right)]
            feature, missing_left = tree["split_indices"][node], int(tree["default_left"][node])
            threshold = exact.get(node, thresholds[node])
            split = _Node(
                self._tree, number, "BRANCH_LT", feature, threshold, left, right, missing_left
            )
            if node in sets:
                self._add_search(split, _runs(sets[node]), number, is_last=True)
            else:
                self._nodes.append(split)
        self._tree += 1

    def sum_of_leaves(self, graph: Graph, rows: str, outputs: int) -> str:
        if not self._nodes:
            self._add_leaf(0, 0, [0.0])
        # They are sorted, since some runtimes take a node's place in its tree for its number.
        columns = *zip(*sorted(self._nodes), strict=True), *zip(*self._targets, strict=True)
        keys = [f"nodes_{field}" for field in _Node._fields]
        keys += [f"target_{field}" for field in ("treeids", "nodeids", "ids", "weights")]
        attributes: dict[str, Any] = dict(zip(keys, columns, strict=True))
        if self._dtype == np.float64:
            for key in ("nodes_values", "target_weights"):
                attributes[f"{key}_as_tensor"] = np.array(attributes.pop(key))
        return graph.add("TreeEnsembleRegressor", rows, domain=ML, n_targets=outputs, **attributes)

    def _add_leaf(self, number: int, output: int, values: list[float]) -> None:
        self._nodes.append(_Node(self._tree, number))
        self._targets += [(self._tree, number, *pair) for pair in enumerate(values, output)]

    def _add_search(
        self, split: _Node, runs: list[tuple[int, int]], number: int, is_last: bool
    ) -> None:
        """Branches from `number` on that send the codes of `runs` right, and others left.

        Only the last part of a search gets missing values, or values above its runs. onnxruntime
        lets true branches share a child, but not false ones.
        """

        def branch(own: int, bound: int, below: int, above: int, takes_missing: int) -> None:
            fields = split.featureids, float(bound), below, above, takes_missing
            self._nodes.append(_Node(self._tree, own, "BRANCH_LT", *fields))

        if len(runs) > _CHAINED_RUNS:
            half, lower, upper = len(runs) // 2, next(self._numbers), next(self._numbers)
            branch(number, runs[half - 1][1], lower, upper, 0)
            self._add_search(split, runs[:half], lower, is_last=False)
            self._add_search(split, runs[half:], upper, is_last)
            return
        left, right = split.truenodeids, split.falsenodeids
        for run in runs:
            inside = next(self._numbers)
            beyond = left if is_last and run is runs[-1] else next(self._numbers)
            branch(number, run[0], left, inside, split.missing_value_tracks_true)
            branch(inside, run[1], right, beyond, 1)
            number = beyond
        if not is_last:
            self._add_leaf(number, 0, [0.0])  # no row reaches it

    def _float32_thresholds(self, conditions: list[float]) -> NDArray[np.float64]:
        """The least value of the rows' type that the model sends to the high side of each."""
        rounded = np.array(conditions, np.float32)
        least = rounded.astype(np.float64)
        if self._dtype == np.float64:  # the model rounds such a value to float32 first
            with np.errstate(over="ignore"):
                least = (least + np.nextafter(rounded, np.float32(-np.inf))) / 2
                rounds_down = least.astype(np.float32) < rounded
            least = np.where(rounds_down, np.nextafter(least, np.inf), least)
        # The lowest threshold parts missing from present values, and minus infinity is present.
        return np.where(rounded <= _LOWEST, -math.inf, least)


def _runs(codes: list[int]) -> list[tuple[int, int]]:
    """Half-open ranges of consecutive codes. There is at least one, which may be empty."""
    members = set(codes)
    starts = sorted(code for code in members if code - 1 not in members)
    ends = sorted(code + 1 for code in members if code + 1 not in members)
    return list(zip(starts, ends, strict=True)) or [(0, 0)]
