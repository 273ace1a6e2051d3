"""The values that categorical columns' codes stand for."""

import importlib
from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .._base.library import ELEMENT_TYPES

_TYPE_NAMES = {code: name for name, code in ELEMENT_TYPES.items() if name != "bool"}


class Categories:
    """What `get_categories` returns: each column's categories, in the order of their codes."""

    __module__ = "isoboost.core"

    def __init__(self, schema: dict[str, Any], columns: int) -> None:
        self._names: list[str] | None = schema.get("names")
        self._dictionaries: list[dict[str, Any] | None] = schema.get("categories") or []
        self._columns = columns

    def empty(self) -> bool:
        """Whether no column has named categories."""
        return not any(self._dictionaries)

    def to_arrow(self) -> list[tuple[str, Any]]:
        """(name, pyarrow array) for each column, with None for one without named categories."""
        try:
            pyarrow = importlib.import_module("pyarrow")
        except ImportError as error:
            raise XGBoostError("to_arrow needs pyarrow: pip install pyarrow.") from error
        names = self._names or [str(column) for column in range(self._columns)]
        dictionaries = self._dictionaries or [None] * len(names)
        return [
            (name, pyarrow.array(_values(entry)) if entry else None)
            for name, entry in zip(names, dictionaries, strict=True)
        ]


def category_lists(owner: Any) -> list[list[Any] | None]:
    """For each column of a booster or matrix, its categories in the order of their codes."""
    categories = owner.get_categories()
    entries = categories._dictionaries or [None] * categories._columns
    return [(entry.get("strings") or entry.get("integers")) if entry else None for entry in entries]


def _values(dictionary: dict[str, Any]) -> Any:
    if "strings" in dictionary:
        return dictionary["strings"]
    return np.array(dictionary["integers"], dtype=_TYPE_NAMES[dictionary["type"]])
