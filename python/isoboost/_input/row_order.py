"""Refuses labels and weights whose pandas index has the features' rows in another order.

Rows are paired by position. An index with the same entries in another order means either that one
side was sorted and the other forgotten, or that the index is stale, and only the caller can tell.
"""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .array_views import is_instance
from .frame_views import is_pandas

# The fields of a matrix that have an entry for each row.
ROW_FIELDS = ("label", "weight", "base_margin", "qid", "label_lower_bound", "label_upper_bound")

_MODULUS = 2**64


@dataclass(frozen=True)
class IndexDigest:
    """Sums of the hashes of an index's entries, which can be joined across partitions."""

    rows: int = 0
    entries: int = 0  # the sum of the hashes, which ignores their order
    order: int = 0  # the sum of each hash times its position

    @staticmethod
    def of(index: Any) -> "IndexDigest":
        index = index.to_pandas() if hasattr(index, "to_pandas") else index
        hashes = sys.modules["pandas"].util.hash_pandas_object(index).to_numpy()
        positions = np.arange(len(hashes), dtype=np.uint64)
        return IndexDigest(len(hashes), int(hashes.sum()), int(hashes @ positions))

    @staticmethod
    def joined(parts: Iterable["IndexDigest"]) -> "IndexDigest":
        rows = entries = order = 0
        for part in parts:
            order += part.order + rows * part.entries
            rows, entries = rows + part.rows, entries + part.entries
        return IndexDigest(rows, entries % _MODULUS, order % _MODULUS)

    def require_same_order(self, name: str, field: "IndexDigest") -> None:
        if (self.rows, self.entries) == (field.rows, field.entries) and self.order != field.order:
            raise XGBoostError(
                f"{name} has the index of the features in another order. Pair the rows by index, "
                "with .loc[X.index], or by position, with .to_numpy() or .values."
            )


def row_index(values: Any) -> Any:
    """The index of a frame or series of pandas or cuDF, and otherwise None."""
    indexed = is_pandas(values) or type(values).__module__.startswith("cudf.")
    return values.index if indexed else None


def require_same_order(index: Any, name: str, values: Any) -> None:
    """`index` is the `row_index` of the features."""
    own = None if index is None else row_index(values)
    if own is not None and len(own) == len(index) and not own.equals(index):
        IndexDigest.of(index).require_same_order(name, IndexDigest.of(own))


def require_column_order(names: Sequence[str] | None, weights: Any) -> None:
    """The same rule for a series of `feature_weights`, whose index names columns."""
    if names is None or not is_instance(weights, "pandas", "Series"):
        return
    own = [str(name) for name in weights.index]
    if own != list(names) and sorted(own) == sorted(names):
        raise XGBoostError(
            "feature_weights has the names of the features in another order. Pair them by name, "
            "with .loc[X.columns], or by position, with .to_numpy()."
        )
