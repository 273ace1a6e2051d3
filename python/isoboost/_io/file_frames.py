"""Lets a model from the command line predict a frame that holds what its files do."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .._core.booster import Booster
from .._input.array_views import is_instance
from .._input.frame_views import view_frame
from .arrow_arrays import library
from .column_types import read_values
from .model_features import read_model_features
from .read_options import Reading
from .recipe import load_recipe
from .sheet import NUMBER
from .typed_tables import as_sheet
from .value_formats import NO_LABEL


def as_model_frame(model: Booster, frame: Any) -> Any:
    """Reads its texts and dates by the model's recipe, unless it is converted already."""
    recipe, schema = load_recipe(model), model._get_schema()
    has_percentages = any("%" in recipe.units.get(feature.name, "") for feature in recipe.features)
    reads_numbers = has_percentages or bool(recipe.missing)
    if not schema.get("names") or (not reads_numbers and _is_converted(frame, schema)):
        return frame
    arrow = library("pyarrow")
    try:
        table = arrow.table(frame.collect() if is_instance(frame, "polars", "LazyFrame") else frame)
    except (arrow.ArrowException, TypeError, ValueError) as error:
        raise XGBoostError(f"data cannot be read as a table: {error}") from None
    sheet = as_sheet("data", table, recipe.extend(Reading()), None)
    with _advice_for_python():
        return read_model_features(sheet, recipe, schema, model.num_features(), [])


def as_model_labels(model: Booster, y: Any) -> Any:
    """A regressor's targets, if its training file gave them a unit or a marker of missing."""
    recipe = load_recipe(model)
    if not recipe.targets or not (recipe.missing or any(map(recipe.units.get, recipe.targets))):
        return y
    arrow = library("pyarrow")
    try:
        columns = np.asarray(y, object).reshape(len(y), len(recipe.targets)).T.tolist()
        table = arrow.table([arrow.array(c, from_pandas=True) for c in columns], recipe.targets)
    except (arrow.ArrowException, TypeError, ValueError) as error:
        raise XGBoostError(f"y cannot be read as the model's targets: {error}") from None
    sheet = as_sheet("y", table, recipe.extend(Reading()), None)
    with _advice_for_python():
        values = [read_values(sheet, cells, NUMBER, missing=NO_LABEL) for cells in sheet.columns]
    return np.column_stack([target.column.values for target in values])


@contextlib.contextmanager
def _advice_for_python() -> Iterator[None]:
    try:
        yield
    except XGBoostError as error:
        if " --" not in str(error):
            raise
        raise XGBoostError(
            f"{error} The options are those of `isoboost predict`. In Python, convert the values "
            "to those that the model takes, and give a DMatrix of them."
        ) from None


def _is_converted(frame: Any, schema: dict[str, Any]) -> bool:
    def categorical(of: dict[str, Any]) -> dict[str, bool]:
        pairs = zip(of.get("names") or (), of.get("types") or (), strict=False)
        return {name: kind == "c" for name, kind in pairs}

    try:
        return categorical(view_frame(frame, True)[1]) == categorical(schema)
    except XGBoostError:  # it has texts or dates
        return False
