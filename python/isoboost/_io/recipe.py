"""What a model remembers of its training file, so that a new file is read the same way."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from .._base.errors import XGBoostError
from .._core.booster import Booster
from .._core.model_attributes import CLASSES_ATTRIBUTE, COLUMNS_ATTRIBUTE, MISSING_ATTRIBUTE
from .read_options import DATE_ORDERS, DECIMAL_MARKS, Reading
from .sheet import CATEGORY, DATE, NUMBER

_CLASS_TYPES = {str: "U", bool: "bool", int: "int64", float: "float64"}


@dataclass
class Feature:
    name: str  # in the file; its number from 0 if that has no header
    kind: str
    dates: str | None = None


@dataclass
class Recipe:
    features: list[Feature] = field(default_factory=list)  # empty for LIBSVM
    width: int = 0  # of the training file, with the columns that are not features
    targets: list[str] = field(default_factory=list)
    weight: str | None = None
    qid: str | None = None
    missing: list[str] = field(default_factory=list)
    not_missing: list[str] = field(default_factory=list)
    indexing_mode: int = 0
    decimal: str | None = None
    units: dict[str, str] = field(default_factory=dict)  # by column; "" for bare numbers
    classes: list[Any] | None = None
    marker: float | None = None  # an estimator's `missing`, which is for features alone

    def dates(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind == DATE]

    def extend(self, reading: Reading) -> Reading:
        """A new file's options, with those that gave the training file's values their meaning."""
        mode = self.indexing_mode if reading.indexing_mode is None else reading.indexing_mode
        return replace(
            reading,
            missing=self.missing + reading.missing,
            not_missing=self.not_missing + reading.not_missing,
            indexing_mode=mode,
            usual_decimal=self.decimal,
            usual_units=self.units,
        )


def save_recipe(model: Booster, recipe: Recipe) -> None:
    record = asdict(recipe)
    del record["marker"]
    if (classes := record.pop("classes")) is not None:
        labels = {"dtype": _CLASS_TYPES[type(classes[0])], "labels": classes}
        model.set_attr(**{CLASSES_ATTRIBUTE: json.dumps(labels)})
    model.set_attr(**{COLUMNS_ATTRIBUTE: json.dumps(record)})


def load_recipe(model: Booster) -> Recipe:
    """A model that was trained elsewhere has only its features' names and types."""
    attributes = model.attributes()
    try:
        if COLUMNS_ATTRIBUTE in attributes:
            record = json.loads(attributes[COLUMNS_ATTRIBUTE])
            recipe = Recipe(**{**record, "features": [Feature(**f) for f in record["features"]]})
        else:
            recipe = Recipe()
        if CLASSES_ATTRIBUTE in attributes:
            recipe.classes = list(json.loads(attributes[CLASSES_ATTRIBUTE])["labels"])
        if MISSING_ATTRIBUTE in attributes:
            recipe.marker = float(attributes[MISSING_ATTRIBUTE])
        sound = _is_sound(recipe, model.num_features())
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        sound = False
    if not sound:
        raise XGBoostError(
            f"The model's attribute {COLUMNS_ATTRIBUTE}, {CLASSES_ATTRIBUTE} or "
            f"{MISSING_ATTRIBUTE} is damaged, or is from a later version of isoboost."
        )
    return recipe


def _is_sound(recipe: Recipe, features: int) -> bool:
    lists = (recipe.targets, recipe.missing, recipe.not_missing)
    texts = [recipe.weight or "", recipe.qid or "", *(f.name for f in recipe.features)]
    return (
        all(isinstance(entries, list) for entries in lists)
        and all(isinstance(text, str) for entries in (texts, *lists) for text in entries)
        and len(recipe.features) in (0, features)
        and all(f.kind in (NUMBER, DATE, CATEGORY) for f in recipe.features)
        and all(f.dates in (None, *DATE_ORDERS) for f in recipe.features)
        and all(isinstance(unit, str) for unit in recipe.units.values())
        and recipe.decimal in (None, *DECIMAL_MARKS)
        and type(recipe.marker) in (float, type(None))
        and all(type(number) is int for number in (recipe.width, recipe.indexing_mode))
        and all(type(label) in _CLASS_TYPES for label in recipe.classes or ())
    )
