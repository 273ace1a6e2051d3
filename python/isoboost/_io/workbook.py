"""Excel workbooks, through openpyxl.

People lay a worksheet out as they do a CSV file, with titles, totals and numbers typed as text. So
it is read as the CSV that it would be saved as, with every digit.
"""

import csv
import datetime
import io
import warnings
import zipfile
from dataclasses import replace
from decimal import Decimal
from typing import Any

from .._base.errors import XGBoostError, warn
from .arrow_arrays import library
from .delimited import read_delimited
from .read_options import Reading
from .sheet import Sheet, listed
from .streams import DAMAGE, Source, require_bounded


def read_workbook(source: Source, reading: Reading) -> Sheet:
    openpyxl, content = library("openpyxl"), source.read()
    try:
        sizes = [member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()]
        require_bounded(source.name, sum(sizes), len(content))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it cannot keep
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            text = _as_csv(source.name, _worksheet(source.name, book, reading), len(content))
    except XGBoostError:
        raise
    except (*DAMAGE, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise XGBoostError(f"{source.name} cannot be read as a workbook: {error}") from None
    as_csv = replace(reading, encoding="utf-8", delimiter=",")
    sheet = read_delimited(Source(source.path, source.name, text), as_csv)
    sheet.reading = reading
    return sheet


def _worksheet(name: str, book: Any, reading: Reading) -> Any:
    pages = {page.title: page for page in book.worksheets}
    if reading.sheet is not None:
        if reading.sheet not in pages:
            raise XGBoostError(f"{name} has no sheet {reading.sheet!r}, but {listed([*pages])}.")
        return pages[reading.sheet]
    used = [
        title
        for title, page in pages.items()
        if page.sheet_state == "visible" and any(map(any, _rows(page)))
    ]
    if not used:
        raise XGBoostError(f"{name} is empty.")
    if len(used) > 1:
        warn(
            f"{name}: only the sheet {used[0]!r} is read, and not {listed(used[1:])}. To choose "
            f"another, use {reading.flag('sheet', 'NAME')}."
        )
    return pages[used[0]]


def _rows(page: Any) -> Any:
    page.reset_dimensions()  # some programs declare too few rows
    return ([_text(cell) for cell in row] for row in page.iter_rows())


def _as_csv(name: str, page: Any, packed: int) -> bytes:
    rows, width, height, seen = [], 0, 0, 0
    for row in _rows(page):
        seen += len(row)
        while row and not row[-1]:  # cells that have only a style
            row.pop()
        rows.append(row)
        width, height = max(width, len(row)), len(rows) if row else height
        require_bounded(name, max(seen, width * height), packed)
    text = io.StringIO()
    csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows[:height])
    return text.getvalue().encode()


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if type(value) in (int, float) and cell.number_format.rstrip("_) ").endswith("%"):
        return f"{Decimal(repr(value)).scaleb(2):f}%"
    if isinstance(value, datetime.timedelta):
        return str(value / datetime.timedelta(days=1))
    return str(value).removesuffix(" 00:00:00")
