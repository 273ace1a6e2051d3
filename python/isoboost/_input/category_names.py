"""Categories of any type as the integers or strings that a model file can hold."""

import datetime
import decimal
from collections.abc import Iterable
from typing import Any

import numpy as np

from .array_views import is_instance

_FLOATS = (float, np.floating, decimal.Decimal)


def category_names(categories: Iterable[Any]) -> list[Any]:
    """Integers if all are booleans or whole numbers, and otherwise strings. None stays None.

    Equal values get the same name, whichever library, float type or unit of time they come in.
    """
    names = [None if value is None else _name(value) for value in categories]
    if not any(isinstance(name, str) for name in names):
        return names
    return [None if name is None else str(name) for name in names]


def interval_name(left: Any, right: Any, closed: str) -> str:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return f"{opening}{_name(left)}, {_name(right)}{closing}"


def _name(value: Any) -> int | str:
    if isinstance(value, str):
        return value
    if isinstance(value, (datetime.timedelta, np.timedelta64)):  # NumPy's is an integer too
        exact = value.to_numpy() if hasattr(value, "to_numpy") else np.timedelta64(value)
        return f"{_name(exact / np.timedelta64(1, 's'))} s"
    if isinstance(value, (int, np.integer, np.bool_)):
        return int(value)
    if isinstance(value, _FLOATS):
        number = float(str(value))  # the fewest digits of its own type, so float32's 0.1 is 0.1
        return int(value) if number.is_integer() and abs(number) < 2**63 else repr(number)
    if isinstance(value, (datetime.date, np.datetime64)):
        return _moment_name(value)
    if is_instance(value, "pandas", "Interval"):
        return interval_name(value.left, value.right, value.closed)
    return str(value)


def _moment_name(value: Any) -> str:
    """ISO 8601 with no more digits than it needs. A time with a zone is named as in UTC."""
    if getattr(value, "tzinfo", None) is not None:
        value = value.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    exact = value.to_numpy() if hasattr(value, "to_numpy") else np.datetime64(value)
    return str(np.datetime_as_string(exact, unit="auto"))
