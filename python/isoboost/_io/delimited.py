"""CSV and its kin: finds the delimiter and the header, and gathers the cells by column."""

import codecs
import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from .._base.errors import XGBoostError, warn
from .read_options import Reading
from .sheet import CELL_BREAK, Cells, Sheet, listed, normalise, quoted
from .value_formats import MISSING, NEVER_A_CLASS, date_readings, number_readings

# On a tie the earlier wins: commas also occur within numbers, and the others do not.
_DELIMITERS = "\t;|,"
_SAMPLE_ROWS = 200
_CELLS_IN_BATCH = 1 << 18
_TOTALS = ("total", "totals", "grand total", "sum")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def read_delimited(name: str, text: bytes, reading: Reading) -> Sheet:
    """`text` is UTF-8."""
    text = text.replace(b"\0", b"")  # the padding of fixed-width exports
    text = text.replace(b"\n" + codecs.BOM_UTF8, b"\n")  # where files were joined
    skip = reading.skip_lines or 0
    delimiter = reading.delimiter or ("\t" if reading.format == "tsv" else None)
    if declared := re.match(rb'"?sep=([^\w\r\n"])"?[,;\t]*[\r\n]', text):  # a hint for Excel
        delimiter, skip = delimiter or declared[1].decode(), max(skip, 1)
    delimiter = delimiter or _find_delimiter(name, text, skip)

    rows = _rows(name, text, delimiter, skip)
    sample = list(islice((row for row in rows if _has_content(row.cells)), _SAMPLE_ROWS))
    if not sample:
        raise XGBoostError(f"{name} has no data rows.")
    header = _find_header(name, sample, reading)
    rows = _rows(name, text, delimiter, skip if header is None else header.line - 1)
    if header is None:
        titles = [str(place) for place in range(len(sample[0].cells))]
    else:
        titles = [normalise(cell) for cell in next(rows).cells]
        if header is not sample[0]:
            warn(
                f"{name}: the header seems to be line {header.line}, so the lines above it are "
                f"skipped. If that is wrong, use {reading.flag('skip_lines', 'N')}."
            )
    sheet = Sheet(name, reading, [Cells(title) for title in titles], 0, None, delimiter)
    sheet.named = header is not None
    _gather(sheet, rows, header)
    return sheet


def _rows(name: str, text: bytes, delimiter: str, skip: int, strict: bool = True) -> Iterator[_Row]:
    lines: Iterator[str] = islice(io.TextIOWrapper(io.BytesIO(text), "utf-8"), skip, None)
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = skip + 1
    try:
        for cells in reader:
            yield _Row(line, cells)
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise XGBoostError(
            f"{name}, line {line}: a quoted field does not end where it should, or a field is too "
            f'long ({error}). A quote within a quoted field is written "".'
        ) from None


def _has_content(cells: list[str]) -> bool:
    if len(cells) == 1 and cells[0].startswith("```"):  # a fence, pasted with the table
        return False
    return any(map(str.strip, cells))


def _find_delimiter(name: str, text: bytes, skip: int) -> str:
    def sample(delimiter: str) -> list[list[str]]:
        try:
            rows = list(islice(_rows(name, text, delimiter, skip, strict=False), _SAMPLE_ROWS))
        except XGBoostError:
            return []
        return [row.cells for row in rows if _has_content(row.cells)]

    def rows_of_one_width(delimiter: str) -> int:
        widths = [len(cells) for cells in sample(delimiter)]
        common = Counter(widths[len(widths) // 2 :]).most_common(1)
        return widths.count(common[0][0]) if common and common[0][0] > 1 else 0

    best = max(_DELIMITERS, key=rows_of_one_width)
    if rows_of_one_width(best) == 0 and (spaced := sample(" ")):
        regular = len({len(cells) for cells in spaced}) == 1 and len(spaced[0]) > 1
        if regular and any(map(number_readings, spaced[-1])):
            return " "
    return best if rows_of_one_width(best) else ","


def _is_value(cell: str) -> bool:
    word = normalise(cell)
    return bool(number_readings(word) or date_readings(word))


def _find_header(name: str, sample: list[_Row], reading: Reading) -> _Row | None:
    """The fullest row above the first that looks like data. None if the file has no header."""
    if reading.header is False:
        return None
    if reading.header and reading.skip_lines is not None:
        return sample[0]
    body = sample[len(sample) // 2 :][-20:]
    width = max(len(row.cells) for row in body)
    columns = [[normalise(r.cells[i]) for r in body if i < len(r.cells)] for i in range(width)]
    known = [[cell for cell in cells if cell.casefold() not in MISSING] for cells in columns]
    numeric = [i for i, cells in enumerate(known) if 2 * sum(map(_is_value, cells)) > len(cells)]
    half = sum(map(any, columns)) / 2

    def is_data(row: _Row) -> bool:
        words = [normalise(row.cells[i]) for i in numeric if i < len(row.cells)]
        if not words or len(row.cells) <= half:
            return False
        if values := [word for word in words if word.casefold() not in MISSING]:
            return all(map(_is_value, values))
        return all(word and word.casefold() in NEVER_A_CLASS for word in words)

    first = sample[0]
    starts = (n for n, row in enumerate(sample) if row.filled() > half and is_data(row))
    data = next(starts, None)
    if data is None:  # all is text, so only its width tells a title from a header
        above = [next((row for row in sample if row.filled() > half), first)]
    else:
        above = [row for row in sample[:data] if row.filled() > half and not is_data(row)]
    if above:
        if reading.skip_lines is not None:
            return first
        # Details of an export may fill a narrow table's width, but a blank line follows them.
        lines = {row.line for row in sample}
        return max(
            above,
            key=lambda row: (len(set(map(normalise, row.cells)) - {""}), row.line + 1 in lines),
        )
    if not is_data(first) and reading.skip_lines is None:
        raise XGBoostError(
            f"{name}: line {first.line} ({quoted(first.cells[0])}) fits neither a header nor the "
            f"rows below it. Use {reading.flag('skip_lines', 'N')} to pass over a title, or "
            f"{reading.flag('delimiter', 'CHARACTER')} if the fields are split wrongly."
        )
    if reading.header or not is_data(first) or _names_by_number(name, sample, reading):
        return first
    return None


def _names_by_number(name: str, sample: list[_Row], reading: Reading) -> bool:
    """Whether a first row with numbers where the others have them is a header, as of years."""
    cells = [normalise(cell) for cell in sample[0].cells]
    values = [cell for cell in cells if _is_value(cell)]
    words = [(i, c) for i, c in enumerate(cells) if not (_is_value(c) or c.casefold() in MISSING)]
    if not words and reading.in_uri and reading.format:  # XGBoost's CSV has no header
        return False
    below = {(i, normalise(cell)) for row in sample[1:] for i, cell in enumerate(row.cells)}
    if (words and below.issuperset(words)) or len(set(values)) < len(values):
        return False
    if words and not values:  # a column may be named Na
        return True
    whole = [int(value) for value in values if value.isascii() and value.isdigit()]
    run = len(whole) == len(values) > 1 and whole == list(range(whole[0], whole[0] + len(whole)))
    if run and whole[0] == 0 and len(whole) + 2 * len(words) >= 5:  # as pandas names them
        return True
    if not run and (not words or any(re.fullmatch(r"-?\d+[.,]\d+", value) for value in values)):
        return False
    raise XGBoostError(
        f"{name}: line {sample[0].line} ({listed(cells)}) may be a header or a row of data. "
        f"Say which with {reading.flag('header', True)} or {reading.flag('header', False)}."
    )


def _gather(sheet: Sheet, rows: Iterator[_Row], header: _Row | None) -> None:
    width = len(sheet.columns)
    needed = max((i + 1 for i, cells in enumerate(sheet.columns) if cells.name), default=width)
    titles = None if header is None or width == 1 else header.cells  # joined files repeat them
    if titles is not None and all(map(_is_value, titles)):
        titles = None
    batch: list[list[str]] = []
    last: list[str] = []
    lines = array("q")

    def flush() -> None:
        flat = list(chain.from_iterable(batch))
        for place, column in enumerate(sheet.columns):
            column.runs.append(CELL_BREAK.join(flat[place::width]))
        batch.clear()

    for line, cells in rows:
        # In a file of one column, "" is how a missing value is told from a blank line.
        if not _has_content(cells) and (width > 1 or cells != [""]):
            if len(cells) == width > 1:
                sheet.empty_lines.append(line)
            continue
        if cells == titles:
            continue
        if len(cells) != width:
            if len(cells) < needed or any(map(str.strip, cells[width:])):
                raise _ragged(sheet, line, cells)
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        batch.append(last := cells)
        if len(batch) * width >= _CELLS_IN_BATCH:
            flush()
    if batch:
        flush()
    sheet.rows, sheet.lines = len(lines), np.array(lines)
    _warn_of_total(sheet, last)
    sheet.columns = [
        column
        for column in sheet.columns
        if column.name or any(run.strip(CELL_BREAK + " ") for run in column.runs)
    ]


def _warn_of_total(sheet: Sheet, last: list[str]) -> None:
    """A word that other rows have too is only one of its column's categories."""
    for column, word in zip(sheet.columns, map(normalise, last), strict=False):
        if word.casefold().rstrip(":") in _TOTALS:
            codes, _ = column.words()
            if codes[-1] not in codes[:-1]:
                sheet.warn(sheet.rows - 1, f"{word!r} looks like a total, but counts as data.")
                return


def _ragged(sheet: Sheet, line: int, cells: list[str]) -> XGBoostError:
    width, flag = len(sheet.columns), sheet.reading.flag
    cause = (
        f"A field that holds {sheet.delimiter!r} must be in quotes"
        if len(cells) > width
        else "Complete the line, or remove it if it is a note"
    )
    return XGBoostError(
        f"{sheet.source}, line {line}: the row that starts {quoted(cells[0])} has {len(cells)} "
        f"fields, but the {'header' if sheet.named else 'first row'} has {width}. {cause}. If the "
        f"layout is misread, use {flag('delimiter', 'CHARACTER')} or {flag('skip_lines', 'N')}."
    )
