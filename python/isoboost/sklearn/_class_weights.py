"""class_weight, which multiplies each row's weight by that of its class."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .._input.array_operations import to_host

_EXPONENTS = 256  # of a float32


def class_totals(y: Any, sample_weight: Any, classes: int) -> np.ndarray:
    """[column of y][class][exponent]: the sum of the weights that have that exponent.

    float64 holds such sums of float32 values exactly, so they add up alike in any order of rows
    and over any partitions.
    """
    columns, weight = _host_arrays(y, sample_weight)
    weight = np.where(np.isfinite(weight) & (weight > 0), weight, 0)  # the matrix refuses the rest
    exponents = weight.view(np.uint32) >> 23
    totals = [
        np.bincount(column * _EXPONENTS + exponents, weight, classes * _EXPONENTS)
        for column in columns
    ]
    return np.reshape(totals, (len(columns), classes, _EXPONENTS))


def balanced_factors(totals: np.ndarray) -> np.ndarray:
    """[column of y][class]: factors that give each class with rows an equal share of the weight."""
    factors = np.ones(totals.shape[:2])
    for own, column in zip(factors, totals, strict=True):
        sums = np.array([math.fsum(by_exponent) for by_exponent in column])
        present = sums > 0
        own[present] = math.fsum(sums) / (present.sum() * sums[present])
    return factors


def given_factors(class_weight: Any, classes: np.ndarray, columns: int) -> np.ndarray:
    """[column of y][class], from a dict by label or from a list with one for each column."""
    tables = class_weight if isinstance(class_weight, (list, tuple)) else [class_weight]
    if len(tables) != columns or not all(isinstance(table, Mapping) for table in tables):
        dicts = "a dict by label" if columns == 1 else f"a dict for each of y's {columns} columns"
        raise XGBoostError(f"class_weight is {class_weight!r}, but must be 'balanced' or {dicts}.")
    return np.array([_factors_by_label(table, classes) for table in tables], np.float64)


def weighted_rows(y: Any, sample_weight: Any, factors: np.ndarray) -> np.ndarray:
    """Each row's weight times the factors of its classes."""
    columns, weight = _host_arrays(y, sample_weight)
    product = np.prod([own[column] for own, column in zip(factors, columns, strict=True)], axis=0)
    return np.asarray(weight * product, np.float32)


def _factors_by_label(table: Mapping[Any, Any], classes: np.ndarray) -> list[float]:
    labels = list(classes)
    # As in scikit-learn, other labels may be named too, since a fold can lack a class.
    if any(label not in table for label in labels):
        known = set(labels)
        if unknown := [key for key in table if key not in known]:
            raise XGBoostError(
                f"class_weight has the label {unknown[0]!r}, but the classes are {classes}."
            )
    for label, factor in table.items():
        if not isinstance(factor, numbers.Real) or not 0 <= float(factor) < math.inf:
            raise XGBoostError(
                f"class_weight is {factor!r} for {label!r}, but must be a finite number of 0 or "
                "more."
            )
    return [table.get(label, 1) for label in labels]


def _host_arrays(y: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray]:
    """The class numbers as [column][row], and a float32 weight for each row."""
    labels = to_host(y).astype(np.intp)
    columns = np.atleast_2d(labels.T)
    if sample_weight is None:
        return columns, np.ones(len(labels), np.float32)
    try:
        weight = to_host(sample_weight).astype(np.float32)
    except (TypeError, ValueError) as error:
        raise XGBoostError(f"sample_weight cannot be read as numbers: {error}") from error
    if weight.shape not in ((len(labels),), (len(labels), 1)):
        raise XGBoostError(f"sample_weight has shape {weight.shape}, but y has {len(labels)} rows.")
    return columns, weight.ravel()
