"""Chooses a training file's features, and records how they were read."""

import re

import numpy as np

from .._base.errors import warn
from .._core.matrix import DMatrix
from .._io.column_types import Values, declared_kinds
from .._io.matrix_fields import as_frame, as_sparse, read_features
from .._io.model_features import count_present
from .._io.recipe import Feature, Recipe
from .._io.sheet import NUMBER, Cells, Sheet, listed
from .inputs import Data, sparse_marker

_FEWEST_IDS = 20
_YEARS = range(1800, 2101)
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key)|^(row|index|idx|unnamed)[\W_]*\d*)$|[a-z]I[Dd]$")
_NUMBER_NAME = re.compile(r"(?i)(^|[\W_])(no|nr|num|number|index|row|serial|seq)\.?$|#$")


def training_features(data: Data, others: list[Cells], recipe: Recipe) -> DMatrix:
    """Every useful column but `others`. Also records in `recipe` how they were read."""
    sheet = data.sheet
    if data.sparse is not None:
        recipe.indexing_mode = data.sparse.first_index
        return DMatrix(as_sparse(data.sparse), missing=sparse_marker(sheet.reading.missing))
    features = read_features(sheet, others)
    features = {name: v for name, v in features.items() if _is_useful(sheet, name, v)}
    numbering = [name for name, v in features.items() if _numbers_the_rows(sheet, name, v)]
    for name in numbering if len(numbering) < len(features) else ():
        warn(
            f"{sheet.source}: column {name!r} is left out, since it only numbers the rows. To keep "
            f"it, use {sheet.reading.flag('numeric', name)}."
        )
        del features[name]
    recipe.features = [Feature(name, v.kind, v.dates) for name, v in features.items()]
    used = {*features, *(cells.name for cells in others)}
    recipe.units = {name: unit for name, unit in sheet.units.items() if name in used}
    recipe.decimal = sheet.reading.decimal or _decimal_mark(sheet, recipe)
    return DMatrix(as_frame(sheet, features))


def _decimal_mark(sheet: Sheet, recipe: Recipe) -> str | None:
    """Only commas in what was read as numbers count: elsewhere "1,2" may be a list."""
    numeric = {feature.name for feature in recipe.features if feature.kind == NUMBER}
    numeric.update(() if recipe.classes else recipe.targets)
    columns = (cells for cells in sheet.columns if cells.name in numeric)
    return sheet.shown_decimal() if any(cells.shows_commas for cells in columns) else None


def _numbers_the_rows(sheet: Sheet, name: str, values: Values) -> bool:
    """By its steps alone if those are 1, unless it counts years. Otherwise its name must say so."""
    numbers = values.column.values
    if values.kind != NUMBER or values.unit or len(numbers) < _FEWEST_IDS:
        return False
    if not np.isfinite(numbers).all() or (numbers[:_FEWEST_IDS] % 1).any():
        return False
    if sheet.find(name) in declared_kinds(sheet):
        return False
    if _ID_NAME.search(name):
        return len(np.unique(numbers)) >= 0.9 * len(numbers)
    rising = numbers if numbers[0] < numbers[-1] else numbers[::-1]
    if not (rising[1:] > rising[:-1]).all():
        return False
    if _NUMBER_NAME.search(name):
        return True
    are_years = int(rising[0]) in _YEARS and int(rising[-1]) in _YEARS
    return int(rising[-1]) - int(rising[0]) == len(rising) - 1 and not are_years


def _is_useful(sheet: Sheet, name: str, values: Values) -> bool:
    column = values.column
    present = count_present(column)
    if present == 0:
        warn(f"{sheet.source}: column {name!r} has no values, so it is left out.")
        return False
    like_ids = len(column.categories or ()) >= max(_FEWEST_IDS, 0.9 * present)
    if like_ids and sheet.find(name) not in declared_kinds(sheet):
        flag = sheet.reading.flag
        warn(
            f"{sheet.source}: column {name!r} is left out, since nearly every row has its own "
            f"text, such as {listed([str(c) for c in column.categories or ()], 2)}. To keep it, "
            f"use {flag('categorical', name)} or {flag('numeric', name)}."
        )
        return False
    return True
