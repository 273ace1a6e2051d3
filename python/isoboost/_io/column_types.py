"""Takes a column for numbers, dates or categories, and refuses to guess where that is unsafe."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.errors import XGBoostError, warn
from .._input.columns import Column, with_sorted_categories
from .sheet import CATEGORY, CELL_BREAK, DATE, NUMBER, Cells, Sheet, listed, normalise, quoted
from .value_formats import CURRENCY, MISSING, date_readings, number_readings

_PLAIN = re.compile(r"[-+.,0-9eEna \0]*")
_PADDED = re.compile(r"\0 *0\d")
# A mark that cannot be one between thousands.
_DECISIVE = {
    mark: re.compile(rf"[{mark}](?!\d{{3}} *\0)|\0 *[-+]?(?:0?|\d{{4,}})[{mark}]") for mark in ".,"
}
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[^\d\s.,][^\d]{0,5}")
_TRUTHS = {"true": 1.0, "false": 0.0}
_LARGEST = float(np.finfo(np.float32).max)


@dataclass
class Values:
    kind: str
    column: Column  # floats with NaN for missing, or codes into sorted strings
    dates: str | None = None  # the order of day, month and year, if it mattered


class Words:
    """A column's distinct texts, and which of them hold a value."""

    def __init__(self, sheet: Sheet, cells: Cells, missing: frozenset[str] = MISSING) -> None:
        _require_readable(sheet, cells)
        self.sheet, self.name = sheet, cells.name
        self.codes, self.texts = cells.words()
        self.counts = np.bincount(self.codes, minlength=len(self.texts))
        absent = _missing_words(sheet, missing)
        self.present = np.array([text.casefold() not in absent for text in self.texts])
        self.present &= self.counts > 0

    def first(self, chosen: np.ndarray) -> tuple[int, str]:
        """The first row with one of the chosen texts, and that text."""
        row = int(np.argmax(chosen[self.codes]))
        return row, self.texts[self.codes[row]]

    def readings(self, parse: Callable[[str], dict[str, float]]) -> dict[str, np.ndarray]:
        """For each style that fits any text, every text's value, or NaN."""
        tables: dict[str, np.ndarray] = {}
        for place in np.flatnonzero(self.present).tolist():
            for style, value in parse(self.texts[place]).items():
                if style not in tables:
                    tables[style] = np.full(len(self.texts), np.nan)
                tables[style][place] = value
        return tables

    def categories(self) -> Column:
        codes = np.where(self.present[self.codes], self.codes, -1)
        return with_sorted_categories(Column(codes, None, self.texts))


def read_values(
    sheet: Sheet,
    cells: Cells,
    kind: str | None = None,
    usual_dates: str | None = None,
    missing: frozenset[str] = MISSING,
) -> Values:
    """Without a `kind`, finds it. `usual_dates` settles dates that could be read two ways."""
    _require_readable(sheet, cells)
    if cells.stored is not None and cells.kind != CATEGORY and kind != CATEGORY:
        if kind not in (None, cells.kind):
            raise XGBoostError(
                f"{sheet.source}: column {cells.name!r} holds {cells.kind}s, not {kind}s."
            )
        wide = np.float32 if cells.stored.values.dtype == np.float32 else np.float64
        values = Values(cells.kind or NUMBER, Column(cells.stored.filled().astype(wide)))
    elif (
        kind in (None, NUMBER)
        and (plain := _plain_numbers(sheet, cells, kind, missing)) is not None
    ):
        values = Values(NUMBER, Column(plain))
    else:
        values = _from_words(Words(sheet, cells, missing), kind or cells.kind, usual_dates)
    if values.kind == NUMBER:
        numbers = values.column.values
        markers = [number_readings(word).get(".", np.nan) for word in sheet.reading.missing]
        if markers:
            numbers[np.isin(numbers, np.array(markers, numbers.dtype))] = np.nan
        if (huge := np.abs(numbers) > np.array([_LARGEST], np.float32)).any():
            row = int(np.argmax(huge))
            raise sheet.error(row, f"column {cells.name!r} has {numbers[row]}, beyond float32.")
    return values


def match_categories(words: Words, known: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place in `known` or -1, and which of the texts are unknown."""
    exact = _places_by_text(words, known)
    places = np.array([exact.get(text, -1) for text in words.texts], np.int32)
    strangers = np.flatnonzero(words.present & (places < 0)).tolist()
    if strangers:
        loose: dict[str, int] = {}
        for text, place in exact.items():
            loose[_loosely(text)] = -1 if _loosely(text) in loose else place
        for index in strangers:
            places[index] = loose.get(_loosely(words.texts[index]), -1)
        if (near := np.isin(np.arange(len(places)), strangers) & (places >= 0)).any():
            row, text = words.first(near)
            taken = quoted(str(known[places[words.codes[row]]]))
            words.sheet.warn(row, f"{quoted(text)} in column {words.name!r} is taken for {taken}.")
    return places[words.codes], words.present & (places < 0)


def _places_by_text(words: Words, known: Sequence[Any]) -> dict[str, int]:
    """Of categories that differ only in what a file's cells lose, the plain one stands for all."""
    places: dict[str, int] = {}
    twins = set()
    for place, value in enumerate(map(str, known)):
        text = normalise(value)
        if places.setdefault(text, place) != place:
            twins.add(text)
            places[text] = place if text == value else places[text]
    if twins and (met := words.present & [text in twins for text in words.texts]).any():
        row, text = words.first(met)
        words.sheet.warn(
            row,
            f"the model has categories in column {words.name!r} that differ only in padding or in "
            f"how accents are stored. All are taken for {quoted(str(known[places[text]]))}.",
        )
    return places


def declared_kinds(sheet: Sheet) -> dict[Cells, str | None]:
    """The kinds that the user gave, with None for a column to ignore."""
    kinds: dict[Cells, str | None] = {}
    for option, kind in (("numeric", NUMBER), ("categorical", CATEGORY), ("ignore", None)):
        for name in getattr(sheet.reading, option):
            cells = sheet.require(name, f"given as {option}")
            if kinds.setdefault(cells, kind) != kind:
                raise XGBoostError(f"Column {name!r} is given as {option} and as something else.")
    return kinds


def feature_name(name: str) -> str:
    """XGBoost's model files allow no '[', ']' or '<' in a name."""
    return name.replace("[", "(").replace("]", ")").replace("<", " lt ")


def _require_readable(sheet: Sheet, cells: Cells) -> None:
    if cells.unreadable:
        raise XGBoostError(
            f"{sheet.source}: column {cells.name!r} is of type {cells.unreadable}, but must hold "
            f"numbers, text or dates. Leave it out with {sheet.reading.flag('ignore', cells.name)}."
        )


def _missing_words(sheet: Sheet, usual: frozenset[str]) -> set[str]:
    added = {normalise(word).casefold() for word in sheet.reading.missing}
    return {
        "",
        *added,
        *(usual - {normalise(word).casefold() for word in sheet.reading.not_missing}),
    }


def _plain_numbers(
    sheet: Sheet, cells: Cells, kind: str | None, missing: frozenset[str]
) -> np.ndarray | None:
    """The usual column, a run at a time. None if any cell needs a closer look."""
    if cells.stored is not None:
        return None
    absent = _missing_words(sheet, missing)
    nans = {case(word): "nan" for word in absent for case in (str.lower, str.upper, str.title)}
    parts, marks, decided, padded = [np.empty(0)], set(), False, False
    for run in cells.runs:
        texts = run.split(CELL_BREAK)
        run = CELL_BREAK.join(["", *map(nans.get, texts, texts), ""])
        marks |= {mark for mark in ".," if mark in run}
        if len(marks) > 1 or not _PLAIN.fullmatch(run):
            return None
        decided = decided or any(_DECISIVE[mark].search(run) for mark in marks)
        padded = padded or (not marks and bool(_PADDED.search(run)))
        try:
            parts.append(np.array(run[1:-1].replace(",", ".").split(CELL_BREAK), np.float64))
        except ValueError:
            return None
    given = sheet.reading.decimal
    mark_in_doubt = marks and not (marks == {given} if given else decided)
    may_be_codes = padded and not marks and not kind
    return None if mark_in_doubt or may_be_codes else np.concatenate(parts)


def _from_words(words: Words, kind: str | None, usual_dates: str | None) -> Values:
    texts = [words.texts[place] for place in np.flatnonzero(words.present).tolist()]
    if kind in (None, NUMBER) and all(text.casefold() in _TRUTHS for text in texts):
        truths = np.array([_TRUTHS.get(text.casefold(), np.nan) for text in words.texts])
        return Values(NUMBER, Column(truths[words.codes]))
    if kind is None and _are_codes(texts):
        kind = CATEGORY
    for candidate, parse in ((NUMBER, number_readings), (DATE, date_readings)):
        if kind not in (None, candidate):
            continue
        tables = words.readings(parse)
        fits = np.any(
            [~np.isnan(t) for t in (np.full(len(words.texts), np.nan), *tables.values())], 0
        )
        if kind is None and not _mostly_fit(words, fits, candidate):
            continue
        if (words.present & ~fits).any():
            raise _stray_word(words, fits, candidate, inferred=kind is None)
        if not tables:
            return Values(candidate, Column(np.full(len(words.codes), np.nan)))
        if candidate == NUMBER:
            _require_one_currency(words, texts)
        style, mattered = _choose_style(words, tables, candidate, usual_dates)
        order = style if candidate == DATE and mattered else None
        return Values(candidate, Column(tables[style][words.codes]), order)
    if kind is None and len(texts) > 10 and all(map(_WITH_UNIT.fullmatch, texts)):
        warn(
            f"{words.sheet.source}: column {words.name!r} is taken for categories, since its "
            f"numbers have units, as in {quoted(texts[0])}. Remove those to have numbers."
        )
    _warn_of_look_alikes(words)
    return Values(CATEGORY, words.categories())


def _are_codes(texts: list[str]) -> bool:
    """Leading zeros mean that digits name something, as in 007 or a postal code."""
    padded = any(re.fullmatch(r"0\d+", text) for text in texts)
    return padded and all(text.replace("-", "").replace(" ", "").isalnum() for text in texts)


def _mostly_fit(words: Words, fits: np.ndarray, kind: str) -> bool:
    """Whether the texts that do not fit are strays, rather than signs of a column of text."""
    others = words.present & ~fits
    fitting, rest = words.counts[fits].sum(), words.counts[others].sum()
    if fitting >= 9 * rest or (others.sum() <= 3 and (fitting >= rest or fits.sum() > 20)):
        return True
    if fitting > rest:
        row, text = words.first(others)
        warn(
            f"{words.sheet.source}: column {words.name!r} is taken for categories, since beside "
            f"its {kind}s it has {others.sum()} texts such as {quoted(text)} "
            f"({words.sheet.place(row)})."
        )
    return False


def _stray_word(words: Words, fits: np.ndarray, kind: str, inferred: bool) -> XGBoostError:
    row, text = words.first(words.present & ~fits)
    flag = words.sheet.reading.flag
    ways = ["Correct it", f"use {flag('missing', text[:60])} if it means a missing value"]
    if inferred:
        ways.append(f"{flag('categorical', words.name)} if the column holds categories")
    if row < 5 and words.sheet.lines is not None and not fits[words.codes[:row]].any():
        ways.append(f"{flag('skip_lines', words.sheet.lines[row] - 1)} if this line is the header")
    return words.sheet.error(
        row, f"{quoted(text)} in column {words.name!r} is not a {kind}. {', or '.join(ways)}."
    )


def _require_one_currency(words: Words, texts: list[str]) -> None:
    if len(signs := sorted(set(CURRENCY.findall("".join(texts))))) > 1:
        source = words.sheet.source
        raise XGBoostError(f"{source}: column {words.name!r} mixes the currencies {listed(signs)}.")


def _choose_style(
    words: Words, tables: dict[str, np.ndarray], kind: str, usual_dates: str | None
) -> tuple[str, bool]:
    """The decimal mark or the order of a date's fields, and whether the choice mattered."""
    sheet, option = words.sheet, "decimal" if kind == NUMBER else "dates"
    misfits = {style: words.present & np.isnan(table) for style, table in tables.items()}
    given = getattr(sheet.reading, option)
    best = given or min(misfits, key=lambda style: words.counts[misfits[style]].sum())
    if (wrong := misfits.get(best, words.present)).any():
        row, text = words.first(wrong)
        others = "as " + ("" if given else "the column's other values are, which fit ")
        raise sheet.error(
            row,
            f"{quoted(text)} in column {words.name!r} is not written "
            f"{others}{sheet.reading.flag(option, best)}{' says' if given else ''}.",
        )
    fitting = [style for style, wrong in misfits.items() if not wrong.any()]
    differing = np.any([words.present & (tables[s] != tables[best]) for s in fitting], axis=0)
    if given or not differing.any():
        return best, bool(differing.any()) or len(fitting) < (2 if kind == NUMBER else 3)
    row, text = words.first(differing)
    guess = (
        _files_decimal(words, row, text)
        if kind == NUMBER
        else _usual_order(text, fitting, usual_dates)
    )
    if guess is not None and guess in fitting:
        return guess, True
    what = "have a decimal mark or a thousands separator" if kind == NUMBER else "be several dates"
    flags = " or ".join(sheet.reading.flag(option, style) for style in fitting)
    raise sheet.error(
        row, f"{quoted(text)} in column {words.name!r} may {what}. Say which: {flags}"
    )


def _usual_order(text: str, fitting: list[str], usual: str | None) -> str | None:
    if usual in fitting:
        return usual
    if re.match(r"\d+\.\d+\.", text):  # dots are never written month first
        return "dmy"
    # Nobody writes a year of two digits first and with slashes.
    others = [order for order in fitting if order != "ymd"]
    return others[0] if len(others) == 1 and "/" in text else None


def _files_decimal(words: Words, row: int, text: str) -> str | None:
    """The mark that other columns or the training file show, for one such as 1.234."""
    sheet = words.sheet
    shown, usual = sheet.decimal_marks, sheet.reading.usual_decimal
    if usual and not shown:
        if usual not in text:
            sheet.warn(
                row,
                f"{quoted(text)} in column {words.name!r} is taken to have a thousands separator, "
                f"since the training file's decimal mark was {usual!r}. --decimal settles it.",
            )
        return usual
    if not shown and "." in text and sheet.delimiter != ";":
        return "."
    if shown == {","} and "." in text and sheet.delimiter == ",":  # "1,2" may be a list there
        return None
    return sheet.shown_decimal()


def _loosely(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    if digits := re.fullmatch(r"0*(\d+)(?:\.0*)?", text):
        return digits[1]
    return " ".join(text.rstrip(".").split())


def _warn_of_look_alikes(words: Words) -> None:
    seen: dict[str, str] = {}
    for place in sorted(np.flatnonzero(words.present).tolist(), key=lambda p: -words.counts[p]):
        text = words.texts[place]
        if (common := seen.setdefault(_loosely(text), text)) != text:
            row, _ = words.first(np.arange(len(words.texts)) == place)
            words.sheet.warn(
                row,
                f"{quoted(text)} in column {words.name!r} looks like {quoted(common)}, but is kept "
                "as another category.",
            )
            return
