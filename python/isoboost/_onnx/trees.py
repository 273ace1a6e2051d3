"""Saved trees as one TreeEnsembleRegressor, whose every branch tests `value < threshold`."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._describe.tree_table import category_sets, leaf_values
from .graph import ML, Graph

_LOWEST = np.finfo(np.float32).min

# A branch: its threshold, where a value below that goes, and whether a missing one goes there too.
_Branch = tuple[float, int, bool]


class Ensemble:
    """`dtype` is that of the rows."""

    def __init__(self, dtype: Any) -> None:
        self._dtype = dtype
        self._nodes: list[tuple[int, int, int, str, int, int, int]] = []
        self._thresholds: list[float] = []
        self._targets: list[tuple[int, int, int, float]] = []
        self._trees = 0

    def add_tree(
        self, tree: dict[str, Any], output: int, weight: float, exact: dict[int, float]
    ) -> None:
        """`exact` has, by node, the thresholds that lie inside a float32."""
        thresholds = self._float32_thresholds(tree["split_conditions"]).tolist()
        sets, lefts, rights = category_sets(tree), tree["left_children"], tree["right_children"]
        # Nodes are numbered anew as they are reached, since pruning leaves gaps.
        numbers = itertools.count(1)
        first, waiting = len(self._nodes), [(0, 0)]
        for node, number in waiting:
            if lefts[node] < 0:
                values = np.float32(weight) * np.array(leaf_values(tree, node), np.float32)
                self._add_leaf(number, output, values.tolist())
                continue
            left, right = next(numbers), next(numbers)
            waiting += [(lefts[node], left), (rights[node], right)]
            missing_left = bool(tree["default_left"][node])
            if node in sets:
                branches, last = list(_set_branches(sets[node], left, right, missing_left)), left
            else:
                branches, last = [(exact.get(node, thresholds[node]), left, missing_left)], right
            feature = tree["split_indices"][node]
            chain = [number, *(next(numbers) for _ in branches[1:]), last]
            for (threshold, below, missing), (own, above) in zip(
                branches, itertools.pairwise(chain), strict=True
            ):
                self._nodes.append((self._trees, own, feature, "BRANCH_LT", below, above, missing))
                self._thresholds.append(threshold)
        # Some runtimes take a node's place in its tree for its number.
        ordered = sorted(zip(self._nodes[first:], self._thresholds[first:], strict=True))
        self._nodes[first:], self._thresholds[first:] = zip(*ordered, strict=True)
        self._trees += 1

    def sum_of_leaves(self, graph: Graph, rows: str, outputs: int) -> str:
        if not self._nodes:
            self._add_leaf(0, 0, [0.0])
        node_keys = (
            "nodes_treeids nodes_nodeids nodes_featureids nodes_modes nodes_truenodeids "
            "nodes_falsenodeids nodes_missing_value_tracks_true"
        )
        keys = [*node_keys.split(), "target_treeids", "target_nodeids", "target_ids"]
        *columns, weights = *zip(*self._nodes, strict=True), *zip(*self._targets, strict=True)
        attributes: dict[str, Any] = dict(zip(keys, columns, strict=True))
        if self._dtype == np.float64:
            attributes["nodes_values_as_tensor"] = np.array(self._thresholds)
            attributes["target_weights_as_tensor"] = np.array(weights)
        else:
            attributes.update(nodes_values=self._thresholds, target_weights=weights)
        return graph.add("TreeEnsembleRegressor", rows, domain=ML, n_targets=outputs, **attributes)

    def _add_leaf(self, number: int, output: int, values: list[float]) -> None:
        self._nodes.append((self._trees, number, 0, "LEAF", 0, 0, 0))
        self._thresholds.append(0.0)
        self._targets += [(self._trees, number, *pair) for pair in enumerate(values, output)]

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


def _set_branches(codes: list[int], left: int, right: int, missing_left: bool) -> Iterator[_Branch]:
    """Two branches for each run of consecutive codes. A value that passes them all goes left."""
    members = set(codes)
    starts = sorted(code for code in members if code - 1 not in members) or [0]
    ends = sorted(code + 1 for code in members if code + 1 not in members) or [0]
    for start, end in zip(starts, ends, strict=True):
        yield float(start), left, missing_left
        yield float(end), right, not missing_left
