"""A matrix's rows as shap's plots show them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.booster import Booster
from .._core.matrix import DMatrix
from .._core.model_attributes import MISSING_ATTRIBUTE
from .._input.categories import category_lists


def shown_rows(
    booster: Booster, matrix: DMatrix, by_name: bool, own_marker: bool
) -> tuple[NDArray[np.float64], Any]:
    """The values in the order of the model's features, and a copy with categories' names or None.

    With `own_marker`, the model's marker of missing values applies.
    """
    present = matrix.get_data().tocoo()
    values = np.full((matrix.num_row(), booster.num_features()), np.nan)
    values[present.row, present.col] = present.data
    given = category_lists(matrix)
    if by_name and booster.feature_names and matrix.feature_names:
        places = {name: column for column, name in enumerate(matrix.feature_names)}
        order = [places[name] for name in booster.feature_names]
        values, given = values[:, order], [given[column] for column in order]
    given += [None] * (values.shape[1] - len(given))  # sparse rows may be narrower than the model
    if own_marker:
        marker = np.float32(booster.attr(MISSING_ATTRIBUTE) or "nan")
        values[(values == marker) & [names is None for names in given]] = np.nan

    # Bare codes are the model's.
    lists = [own or known for own, known in zip(given, category_lists(booster), strict=True)]
    if not any(lists):
        return values, None
    display = values.astype(object)
    for column, names in enumerate(lists):
        if names:
            codes = values[:, column]
            known = (codes >= 0) & (codes < len(names))
            display[known, column] = np.array(names, object)[codes[known].astype(np.intp)]
    return values, display
