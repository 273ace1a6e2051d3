"""The percent sign, currency or unit of a column of numbers, which later files must share."""

import re

import numpy as np

from .._base.errors import XGBoostError
from .sheet import Cells, Sheet, listed, quoted

_FEWEST_MEASURES, _MOST_UNITS = 11, 3
_IMPLIED_PERCENT = "(%)"  # the unit that --percent gives, under which the sign may be left off


def has_measures(cells: Cells, present: np.ndarray, as_target: bool) -> bool:
    """Whether texts such as "5 kg" are measures, rather than names such as 4WD or 12A."""
    numbers = cells.numbers
    worded = present & numbers.worded
    units = set(map(_singular, set(numbers.units[worded])))
    many, spaced = worded.sum() >= _FEWEST_MEASURES, numbers.spaced[worded].all()
    if len(units) == 1:
        return bool(many or (spaced and not as_target and worded.sum() == present.sum()))
    return bool(many and spaced and len(units) <= _MOST_UNITS)  # to be refused as a mixture


def column_unit(sheet: Sheet, cells: Cells, values: np.ndarray, present: np.ndarray) -> str:
    """`values` and `present` are by distinct text. A sign may be left off, unless it is "%"."""
    codes, texts = cells.words()
    written = cells.numbers.units
    units = sorted(set(map(_singular, set(written[present]))) - {""})
    as_categories = sheet.reading.flag("categorical", cells.name)
    if len(units) > 1:
        raise XGBoostError(
            f"{sheet.source}: column {cells.name!r} mixes the currencies or units "
            f"{listed(units)}. Convert it to one, or use {as_categories}."
        )
    bare = present & (written == "") & (values != 0)
    if units == ["%"] and bare.any() and not _is_settled(sheet, cells):
        row = int(np.argmax(bare[codes]))
        raise sheet.error(
            row,
            f"{quoted(texts[codes[row]])} in column {cells.name!r} lacks the % that other values "
            f"have. {_percent_or_fraction(sheet, cells)}",
        )
    return units[0] if units else ""


def settle_unit(sheet: Sheet, cells: Cells, values: np.ndarray, unit: str) -> np.ndarray:
    """Applies --percent, records the column's unit, and checks it against the model's."""
    usual = sheet.usual_units.get(cells)
    if _implies_percent(sheet, cells):
        sheet.units[cells.name] = _IMPLIED_PERCENT
        bare = (cells.numbers.units == "")[cells.words()[0]] if unit else True
        values, unit = np.where(bare, values / 100, values), unit or "%"
    else:
        sheet.units[cells.name] = unit
    usual = unit if usual is None else usual.replace(_IMPLIED_PERCENT, "%")
    if usual == unit or ("%" not in (usual, unit) and "" in (usual, unit)):
        return values
    if _is_named(sheet, cells, "numeric") or not np.nan_to_num(values).any():
        return values
    has, had = (quoted(it) if it else "bare numbers" for it in (unit, usual))
    as_written = sheet.reading.flag("numeric", cells.name)
    way = f"Write it as that file did, or use {as_written} to take the values as they are."
    raise XGBoostError(
        f"{sheet.source}: column {cells.name!r} has {has}, but in the training file it had {had}. "
        + (way if unit else _percent_or_fraction(sheet, cells))
    )


def _singular(unit: str) -> str:
    return re.sub(r"(?<=\w\w)s$", "", unit.rstrip("."))


def _is_named(sheet: Sheet, cells: Cells, option: str) -> bool:
    return cells in map(sheet.find, getattr(sheet.reading, option))


def _implies_percent(sheet: Sheet, cells: Cells) -> bool:
    was_implied = sheet.usual_units.get(cells) == _IMPLIED_PERCENT
    return _is_named(sheet, cells, "percent") or (
        was_implied and not _is_named(sheet, cells, "numeric")
    )


def _is_settled(sheet: Sheet, cells: Cells) -> bool:
    return _implies_percent(sheet, cells) or _is_named(sheet, cells, "numeric")


def _percent_or_fraction(sheet: Sheet, cells: Cells) -> str:
    percent, numeric = (sheet.reading.flag(name, cells.name) for name in ("percent", "numeric"))
    return f"Use {percent} if 12 means 12%, or {numeric} if 0.12 does."
