"""A saved model's nodes, rearranged as the rows of a table."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._base.errors import XGBoostError

COLUMNS = {
    "Tree": "Int64",
    "Target": "Int64",
    "Node": "Int64",
    "ID": "string",
    "Feature": "string",
    "Split": "Float64",
    "Yes": "string",
    "No": "string",
    "Missing": "string",
    "Gain": "Float64",
    "Cover": "Float64",
    "Category": "object",
}

_DELETED = 2**31 - 1  # the feature of a node that pruning removed

Row = tuple[Any, ...]


def no_trees() -> XGBoostError:
    return XGBoostError("The model is linear (booster='gblinear'), so it has no trees.")


def node_rows(saved: bytearray, name_of: Callable[[int], str]) -> Iterator[Row]:
    """A row of COLUMNS for each node; a vector leaf has one for each target."""
    learner = json.loads(saved)["learner"]
    booster = learner["gradient_booster"]
    if booster["name"] == "gblinear":
        raise no_trees()
    forest = booster.get("gbtree", booster)["model"]
    _restore_digits(forest["trees"], learner["attributes"].get("isoboost_exact_thresholds"))
    for tree, target in zip(forest["trees"], forest["tree_info"], strict=True):
        yield from _rows_of(tree, target, name_of)


def _restore_digits(trees: list[dict[str, Any]], record: str | None) -> None:
    """Gives the thresholds that lie inside a float32 the digits that the record has for them."""
    for entry in record.split(",") if record else []:
        tree, node, rounded, rest = entry.split(":")
        trees[int(tree)]["split_conditions"][int(node)] = float(np.float32(rounded)) + float(rest)


def _rows_of(tree: dict[str, Any], target: int, name_of: Callable[[int], str]) -> Iterator[Row]:
    number, width = tree["id"], int(tree["tree_param"]["size_leaf_vector"])
    segments = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    codes = {
        node: tree["categories"][start : start + size]
        for node, (start, size) in zip(tree["categories_nodes"], segments, strict=True)
    }
    for node, feature in enumerate(tree["split_indices"]):
        if feature == _DELETED:
            continue
        left, right = tree["left_children"][node], tree["right_children"][node]
        label, cover = f"{number}-{node}", tree["sum_hessian"][node]
        condition = tree["split_conditions"][node]
        if left < 0:
            values = (
                tree["leaf_weights"][right * width : (right + 1) * width]
                if width > 1
                else [condition]
            )
            for output, value in enumerate(values, target):
                yield number, output, node, label, "Leaf", *[None] * 4, value, cover, None
            continue
        yes, no = (right, left) if node in codes else (left, right)
        missing = left if tree["default_left"][node] else right
        yield (
            number,
            target if width == 1 else None,
            node,
            label,
            name_of(feature),
            None if node in codes else condition,
            *(f"{number}-{child}" for child in (yes, no, missing)),
            tree["loss_changes"][node],
            cover,
            codes.get(node),
        )
