"""A matrix's labels, weights, queries and offsets, apart from its features."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .._core.matrix import DMatrix

_LABEL_FIELDS = ("label", "label_lower_bound", "label_upper_bound")


@dataclass(frozen=True)
class Truth:
    """Every array has an entry for each row."""

    labels: dict[str, np.ndarray]  # by the name of the field
    weights: np.ndarray | None = None
    qid: np.ndarray | None = None  # from 0, with no gaps
    offsets: np.ndarray | None = None

    @staticmethod
    def of(matrix: DMatrix) -> Truth:
        labels = {f: values for f in _LABEL_FIELDS if (values := matrix.get_float_info(f)).size}
        if not labels:
            raise XGBoostError("The rows have no labels, so nothing can be scored on them.")
        rows, offsets = matrix.num_row(), matrix.get_base_margin()
        weights, qid = matrix.get_weight(), matrix.get_uint_info("qid").astype(np.intp)
        if qid.size not in (0, rows):
            raise XGBoostError(f"The queries hold {qid.size} rows, but there are {rows}.")
        if qid.size and weights.size:
            weights = weights[qid]  # a matrix has one for each query
        for name, values in {**labels, "weight": weights}.items():
            if len(values) not in (0, rows):
                raise XGBoostError(f"{name} has {len(values)} values, but there are {rows} rows.")
        given = (values if values.size else None for values in (weights, qid, offsets))
        return Truth(labels, *given).take(np.arange(rows))

    @property
    def label(self) -> np.ndarray:
        """A column for each target. Of bounds, the lower."""
        values = next(iter(self.labels.values()))
        return values.reshape(len(values), -1)

    @property
    def rows(self) -> int:
        return len(self.label)

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(self.rows) if self.weights is None else self.weights.astype(np.float64)

    @property
    def unit_of_row(self) -> np.ndarray:
        """What is sampled as one: a query if there are any, and otherwise a row."""
        return np.arange(self.rows) if self.qid is None else self.qid

    @property
    def units(self) -> int:
        return self.rows if self.qid is None else int(self.qid.max()) + 1

    @cached_property
    def unit_weights(self) -> np.ndarray:
        weights = np.empty(self.units)
        weights[self.unit_of_row] = self.row_weights
        return weights

    def take(self, rows: np.ndarray) -> Truth:
        weights, qid, offsets = (
            None if values is None else values[rows]
            for values in (self.weights, self.qid, self.offsets)
        )
        qid = None if qid is None else np.unique(qid, return_inverse=True)[1]
        return Truth({f: values[rows] for f, values in self.labels.items()}, weights, qid, offsets)

    def matrix(self, margins: Any, features: Any = None, **options: Any) -> DMatrix:
        """Without `features`, it has one that is constant, so that no tree can split."""
        data = np.zeros((self.rows, 1), np.float32) if features is None else features
        weight = None if self.weights is None else self.unit_weights
        fields: dict[str, Any] = {**self.labels, "weight": weight, "qid": self.qid}
        return DMatrix(data, base_margin=margins, **fields, **options)
