"""Checks of plain arguments, which ctypes would otherwise truncate or wrap in silence."""

import functools
import inspect
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from .errors import WrongTypeError, XGBoostError, warn, wrong_type

INT32_MAX = 2**31 - 1

_Function = TypeVar("_Function", bound=Callable[..., Any])


def integer(name: str, value: Any, low: int = 0, high: int = INT32_MAX) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise WrongTypeError(f"{name} is {value!r}, but must be an integer.") from None
    if not low <= number <= high:
        raise XGBoostError(f"{name} is {number}, but must be from {low} to {high}.")
    return number


def require_at_least(name: str, value: Any, low: int) -> None:
    is_number = hasattr(value, "__float__")
    if not (is_number and value >= low):
        kind = XGBoostError if is_number else WrongTypeError
        raise kind(f"{name} is {value!r}, but must be a number of {low} or more.")


def round_count(name: str, value: Any, low: int = 0) -> int:
    """Rounds to wait. A share of all rounds need not be whole, and infinity means never."""
    require_at_least(name, value, low)
    return math.ceil(float(min(value, INT32_MAX)))


def as_list(name: str, values: Any, expected: str) -> list[Any]:
    """The items of any iterable but a str, which would fall into letters. None has none."""
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise wrong_type(name, values, expected)
    return list(values)


class _UnsetMarker(float):
    """The default of `missing`. It is NaN, but unlike a given one it keeps a model's own marker."""


UNSET_MARKER: float = _UnsetMarker("nan")


def is_unset_marker(missing: Any) -> bool:
    return missing is None or isinstance(missing, _UnsetMarker)


def missing_marker(missing: Any) -> float:
    try:
        return math.nan if missing is None else float(missing)
    except (TypeError, ValueError, OverflowError) as error:
        kind = WrongTypeError if isinstance(error, TypeError) else XGBoostError
        raise kind(f"missing is {missing!r}, but must be a number or None.") from None


def c_text(name: str, value: object) -> bytes:
    """A str as a C string."""
    if not isinstance(value, str):
        raise wrong_type(name, value, "a str")
    if "\0" in value:
        raise XGBoostError(f"{name} is {value!r}, but must not hold a NUL character.")
    try:
        return value.encode()
    except UnicodeEncodeError:
        raise XGBoostError(f"{name} is {value!r}, but must be valid Unicode.") from None


def keywords_by_position(function: _Function) -> _Function:
    """Lets keyword-only arguments be passed by position, with a warning, as older programs do."""
    parameters = inspect.signature(function).parameters.values()
    keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
    positional = sum(p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not positional < len(args) <= positional + len(keywords):
            return function(*args, **kwargs)
        moved = dict(zip(keywords, args[positional:], strict=False))
        warn(f"Pass {', '.join(moved)} by keyword, not by position.", FutureWarning)
        return function(*args[:positional], **moved, **kwargs)

    return cast(_Function, wrapper)
