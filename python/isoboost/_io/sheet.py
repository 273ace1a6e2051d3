"""A table as its file holds it, before any column is taken for numbers, dates or categories."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from .._base.errors import XGBoostError, warn
from .._input.columns import Column, recode
from .read_options import Reading
from .value_formats import MISSING, number_readings

NUMBER, DATE, CATEGORY = "number", "date", "category"
CELL_BREAK = "\0"
_SAMPLED_ROWS = 500


@dataclass(eq=False)
class Cells:
    """A column: text, in runs of joined cells to save memory, or values of a declared kind."""

    name: str
    runs: list[str] = field(default_factory=list)
    stored: Column | None = None
    kind: str | None = None
    unreadable: str | None = None  # the file's name for a type of none of the kinds
    exact_texts: Callable[[], list[str]] | None = None  # of each row, if `stored` rounds them

    def words(self) -> tuple[np.ndarray, list[str]]:
        """The distinct texts, with "" for an absent value, and each row's place among them."""
        if self.stored is None:
            places: defaultdict[str, int] = defaultdict(count().__next__)
            parts = [
                np.fromiter(map(places.__getitem__, run.split(CELL_BREAK)), np.int32)
                for run in self.runs
            ]
            codes, raw = np.concatenate([np.empty(0, np.int32), *parts]), list(places)
        elif self.stored.categories is not None:
            codes, raw = self.stored.values, list(map(str, self.stored.categories))
        else:
            distinct, codes = np.unique(self.stored.values, return_inverse=True)
            raw = list(map(_spell_date if self.kind == DATE else _spell, distinct))
            if self.stored.absent is not None:
                codes = np.where(self.stored.absent, -1, codes)
        raw = [*map(normalise, raw), ""]
        words = list(dict.fromkeys(raw))
        return recode(codes % len(raw), raw, words), words


@dataclass
class Sheet:
    source: str  # the file's name, for messages
    reading: Reading
    columns: list[Cells]
    rows: int
    lines: np.ndarray | None = None  # where each row starts, in a text file
    delimiter: str | None = None
    named: bool = True  # otherwise the columns' names are their numbers, from 0
    empty_lines: list[int] = field(default_factory=list)  # skipped, having only delimiters

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def error(self, row: int, message: str) -> XGBoostError:
        return XGBoostError(f"{self.source}, {self.place(row)}: {message}")

    def warn(self, row: int, message: str) -> None:
        warn(f"{self.source}, {self.place(row)}: {message}")

    @cached_property
    def decimal_marks(self) -> set[str]:
        """Those that the first rows of the columns of numbers leave no doubt of."""
        marks: set[str] = set()
        for run in (cells.runs[0] for cells in self.columns if cells.runs):
            sample = set(map(normalise, run.split(CELL_BREAK, _SAMPLED_ROWS)[:_SAMPLED_ROWS]))
            readings = [number_readings(word) for word in sample if word.casefold() not in MISSING]
            if all(readings):
                marks.update(*(reading for reading in readings if len(reading) == 1))
        return marks

    def shown_decimal(self) -> str | None:
        return next(iter(self.decimal_marks)) if len(self.decimal_marks) == 1 else None

    @cached_property
    def _by_name(self) -> dict[tuple[bool, str], list[Cells]]:
        index = defaultdict(list)
        for cells in self.columns:
            index[True, cells.name].append(cells)
            index[False, _letters(cells.name)].append(cells)
        return dict(index)

    def find(self, name: str) -> Cells | None:
        """The column of that name or, failing that, of that name in another case or spacing."""
        found = self._by_name.get((True, normalise(name)))
        if found is None and _letters(name):
            found = self._by_name.get((False, _letters(name)))
        if found is not None and len(found) > 1:
            raise XGBoostError(
                f"{self.source} has {len(found)} columns that {name!r} could mean: "
                f"{listed([cells.name for cells in found])}. Rename all but one."
            )
        return None if found is None else found[0]

    def require(self, name: str, purpose: str) -> Cells:
        if (cells := self.find(name)) is not None:
            return cells
        header = self.reading.flag("header", True)
        raise XGBoostError(
            f"{self.source} has no column {name!r} ({purpose}). "
            + ("Its" if self.named else f"It seems to have no header (see {header}), so its")
            + f" columns are {listed([cells.name for cells in self.columns], 20)}."
        )


def normalise(text: str) -> str:
    """Without the differences that no reader sees: padding, and how accents are stored."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b").strip()


def _spell_date(days: float) -> str:
    if np.isnan(days):
        return ""
    return str(np.datetime_as_string(np.datetime64(round(days * 86400e3), "ms"), unit="auto"))


def _spell(number: Any) -> str:
    if isinstance(number, np.bool_):
        return "true" if number else "false"
    return str(number + type(number)(0)).removesuffix(".0")  # the sum turns -0 into 0


def listed(texts: Sequence[str], most: int = 5) -> str:
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _letters(name: str) -> str:
    return re.sub(r"[\s_.\-#()\[\]]+", "", unicodedata.normalize("NFKC", name).casefold())
