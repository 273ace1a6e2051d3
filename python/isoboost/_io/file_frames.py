"""Lets a model from the command line predict a frame that holds what its files do."""

from typing import Any

from .._base.errors import XGBoostError
from .._core.booster import Booster
from .._input.array_views import is_instance
from .._input.frame_views import view_frame
from .arrow_arrays import library
from .model_features import read_model_features
from .read_options import Reading
from .recipe import load_recipe
from .typed_tables import as_sheet


def as_model_frame(model: Booster, frame: Any) -> Any:
    """Reads its texts and dates by the model's recipe, unless it is converted already."""
    recipe, schema = load_recipe(model), model._get_schema()
    has_percentages = any("%" in recipe.units.get(feature.name, "") for feature in recipe.features)
    if not schema.get("names") or (not has_percentages and _is_converted(frame, schema)):
        return frame
    arrow = library("pyarrow")
    try:
        table = arrow.table(frame.collect() if is_instance(frame, "polars", "LazyFrame") else frame)
    except (arrow.ArrowException, TypeError, ValueError) as error:
        raise XGBoostError(f"data cannot be read as a table: {error}") from None
    sheet = as_sheet("data", table, recipe.extend(Reading()), None)
    try:
        return read_model_features(sheet, recipe, schema, model.num_features(), [])
    except XGBoostError as error:
        if " --" not in str(error):
            raise
        raise XGBoostError(
            f"{error} The options are those of `isoboost predict`. In Python, convert the frame to "
            "the model's features, and predict a DMatrix of it."
        ) from None


def _is_converted(frame: Any, schema: dict[str, Any]) -> bool:
    def categorical(of: dict[str, Any]) -> dict[str, bool]:
        pairs = zip(of.get("names") or (), of.get("types") or (), strict=False)
        return {name: kind == "c" for name, kind in pairs}

    try:
        return categorical(view_frame(frame, True)[1]) == categorical(schema)
    except XGBoostError:  # it has texts or dates
        return False
