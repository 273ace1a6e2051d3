"""Attributes of a model that the estimators and the command line both read."""

from .._base.errors import XGBoostError
from .booster import Booster

CLASSES_ATTRIBUTE = "isoboost_classes"
MISSING_ATTRIBUTE = "isoboost_missing"


def damaged_attribute(booster: Booster, name: str) -> XGBoostError:
    return XGBoostError(f"The model's attribute {name} is damaged: {booster.attr(name)!r:.200}.")
