"""Opens models and data files, and reads a file's features as a model knows them."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.errors import XGBoostError, warn
from .._base.library import ELEMENT_TYPES
from .._core.booster import Booster
from .._core.matrix import DMatrix
from .._core.params import is_linear
from .._input.columns import Column, Frame
from .._io.column_types import Words, declared_kinds, match_categories, read_values
from .._io.files import read_file
from .._io.libsvm import LibsvmRows
from .._io.matrix_fields import as_sparse
from .._io.read_options import Reading
from .._io.sheet import CATEGORY, NUMBER, Cells, Sheet, listed, quoted
from .._io.source import read_source, source_name
from .output import counted
from .recipe import Feature, Recipe, load_recipe

_MANY_ROWS = 20


@dataclass
class Data:
    """For LIBSVM the sheet has only the columns "label", "weight" and "qid"."""

    sheet: Sheet
    sparse: LibsvmRows | None = None


@dataclass
class Model:
    booster: Booster
    recipe: Recipe
    objective: str

    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.recipe.features] or self.booster._score_keys()


def open_data(path: str, reading: Reading) -> Data:
    content = read_source(path, reading)
    if isinstance(content, Sheet):
        if content.rows == 0:
            raise XGBoostError(f"{content.source} has no data rows.")
        return Data(content)
    if options := [name for name in ("numeric", "categorical", "ignore") if getattr(reading, name)]:
        raise XGBoostError(
            f"{source_name(path)} is LIBSVM, to which --{options[0]} does not apply."
        )
    fields = {"label": content.labels, "weight": content.weights, "qid": content.qid}
    columns = [
        Cells(name, stored=Column(values), kind=NUMBER)
        for name, values in fields.items()
        if values is not None
    ]
    return Data(Sheet(source_name(path), reading, columns, len(content.labels)), content)


def open_model(path: str, params: dict[str, Any]) -> Model:
    content = read_file(path)
    try:
        booster = Booster(model_file=content)
        recipe = load_recipe(booster)
    except XGBoostError as error:
        raise XGBoostError(f"{path!r} cannot be read as a model: {error}") from None
    best = booster.attr("best_iteration") or ""
    has_later_rounds = best.isdecimal() and int(best[:12]) + 1 < booster.num_boosted_rounds()
    if has_later_rounds and not is_linear(booster):
        booster = booster[: int(best) + 1]
    booster.set_param(params)
    return Model(booster, recipe, json.loads(booster.save_config())["learner"]["objective"]["name"])


def read_matrix(
    data: Data, recipe: Recipe, like: Booster | DMatrix, others: list[str] | None = None
) -> DMatrix:
    """The features that `like` has. `others` names columns that have another use."""
    count = like.num_features() if isinstance(like, Booster) else like.num_col()
    sheet, schema = data.sheet, like._get_schema()
    names, types = schema.get("names") or None, schema.get("types") or None
    if data.sparse is not None:
        if recipe.features or names:
            raise XGBoostError(f"{sheet.source} is LIBSVM, but the model was trained on a table.")
        words = sheet.reading.missing + ([] if recipe.marker is None else [str(recipe.marker)])
        return DMatrix(as_sparse(data.sparse, count), missing=sparse_marker(words))

    dictionaries = schema.get("categories") or [None] * count
    features = recipe.features or [
        Feature(names[i] if names else str(i), CATEGORY if dictionaries[i] else NUMBER)
        for i in range(count)
    ]
    found = _find_columns(sheet, recipe, features, names is not None, others or [])
    columns = [
        _categories(sheet, cells, dictionary)
        if dictionary
        else read_values(sheet, cells, feature.kind, feature.dates).column
        for cells, feature, dictionary in zip(found, features, dictionaries, strict=True)
    ]
    for cells, column in zip(found, columns, strict=True):
        if sheet.rows >= _MANY_ROWS and count_present(column) == 0:
            warn(f"{sheet.source}: column {cells.name!r} has no value that the model can use.")
    return DMatrix(Frame(columns, names), feature_types=types, missing=recipe.marker)


def count_present(column: Column) -> int:
    values = column.values
    return int((~np.isnan(values) if column.categories is None else values >= 0).sum())


def sparse_marker(words: list[str]) -> float | None:
    try:
        (marker,) = set(map(float, words)) or [None]
    except ValueError:
        raise XGBoostError(f"--missing is {words}, but for LIBSVM must be one number.") from None
    return marker


def _in_training_layout(sheet: Sheet, recipe: Recipe) -> list[Cells]:
    """The features by the numbers that a file without a header gave them, if those can hold."""
    by_number = {str(number): cells for number, cells in enumerate(sheet.columns)}
    names = [feature.name for feature in recipe.features]
    fits = len(by_number) == recipe.width and all(name in by_number for name in names)
    return [by_number[name] for name in names] if fits else []


def _find_columns(
    sheet: Sheet, recipe: Recipe, features: list[Feature], named_model: bool, others: list[str]
) -> list[Cells]:
    if named_model and sheet.named:
        found = [sheet.require(feature.name, "a feature of the model") for feature in features]
        if len(set(found)) < len(found):
            twice = next(cells.name for cells in found if found.count(cells) > 1)
            raise XGBoostError(
                f"{sheet.source}: column {twice!r} fits two of the model's features."
            )
        return found
    unused = [cells for cells, kind in declared_kinds(sheet).items() if kind is None]
    found = [] if named_model else _in_training_layout(sheet, recipe)
    if found and not set(found) & set(unused):
        if sheet.named or set(found) & set(map(sheet.find, others)):
            warn(
                f"{sheet.source}: the features are taken to be where the training file had them, "
                f"in {listed([cells.name for cells in found])}. If they are not, name the other "
                "columns with --ignore COLUMN."
            )
        return found
    found = [cells for cells in sheet.columns if cells not in unused]
    if len(found) > len(features):
        found = [cells for cells in found if cells not in map(sheet.find, others)]
    lacking = "the file has no header" if named_model else "the model's features have no names"
    if len(found) != len(features):
        raise XGBoostError(
            f"{sheet.source} has {counted(len(found), 'column')}, but the model has "
            f"{counted(len(features), 'feature')}, which go by position since {lacking}. "
            "Leave out any others with --ignore COLUMN."
        )
    if named_model or sheet.named:
        warn(f"{sheet.source}: the columns are taken in order, since {lacking}.")
    return found


def _categories(sheet: Sheet, cells: Cells, dictionary: dict[str, Any]) -> Column:
    known = dictionary.get("strings") or dictionary.get("integers") or []
    words = Words(sheet, cells)
    codes, unknown = match_categories(words, known)
    if unknown.any():
        row, text = words.first(unknown)
        sheet.warn(
            row,
            f"the model has not seen {quoted(text)} in column {cells.name!r}. Such categories "
            f"count as missing, in {counted(int(words.counts[unknown].sum()), 'row')}.",
        )
    unsigned = dictionary.get("type") == ELEMENT_TYPES["uint64"]
    return Column(codes, None, known, "uint64" if unsigned else "int64")
