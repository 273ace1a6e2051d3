"""Gives a file to the reader of its format."""

import re

from .._base.errors import XGBoostError
from .delimited import read_delimited
from .libsvm import LibsvmRows, parse_libsvm
from .read_options import Reading
from .sheet import Sheet
from .streams import ZIP, Source, open_source
from .typed_tables import read_typed
from .workbook import read_workbook

_SIGNATURES = {
    rb"PAR1\x15": "parquet",
    rb"ARROW1|\xff\xff\xff\xff": "arrow",
    ZIP: "xlsx",
    rb'(\xef\xbb\xbf)?\s*\{\s*"': "jsonl",
}
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"\x93NUMPY": "a NumPy array",
    rb"%PDF": "a PDF",
    rb'(\xef\xbb\xbf)?\s*\[\s*\{\s*"': "a JSON array",
}
_LIBSVM_NAME = re.compile(r"\.(libsvm|svm|svmlight)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_LIBSVM_START = re.compile(rb"[-+]?[\d.][\d.,]*([eE][-+]?\d+)?(:\S+)?( (qid|\d+):[^\s:]+)?")
_LIBSVM_LINES = 1000


def read_source(path: str, reading: Reading) -> Sheet | LibsvmRows:
    """Goes by what the file holds, not by its name. "-" is the standard input."""
    source = open_source(path)
    head, _ = source.head
    for signature, what in _OTHER_FORMATS.items():
        if re.match(signature, head):
            raise XGBoostError(
                f"{source.name} is {what}. Save it as CSV, xlsx, JSON Lines or Parquet."
            )
    if not head or head.isspace():
        raise XGBoostError(f"{source.name} is empty.")
    shown = (form for signature, form in _SIGNATURES.items() if re.match(signature, head))
    form = reading.format or next(shown, "libsvm" if _is_libsvm(path, head) else "csv")
    if reading.sheet is not None and form != "xlsx":
        raise XGBoostError(f"{source.name} is no workbook, so it has no sheet {reading.sheet!r}.")
    if form == "libsvm":
        return _read_libsvm(source, reading)
    if form == "xlsx":
        return read_workbook(source, reading)
    if form in ("csv", "tsv"):
        return read_delimited(source, reading)
    return read_typed(source, form, reading)


def _read_libsvm(source: Source, reading: Reading) -> LibsvmRows:
    try:
        text = source.read().decode(reading.encoding or "utf-8").removeprefix("\ufeff").encode()
    except UnicodeError:
        raise reading.wrong_encoding(source.name, reading.encoding or "UTF-8") from None
    try:
        rows = parse_libsvm(text, reading.indexing_mode or 0)
    except XGBoostError as error:
        raise XGBoostError(f"{source.name} (read as LIBSVM), {error}") from None
    if rows.labels.size == 0:
        raise XGBoostError(f"{source.name} has no data rows.")
    return rows


def _is_libsvm(path: str, head: bytes) -> bool:
    if _LIBSVM_NAME.search(path):
        return True
    text = head.translate(None, bytes([0, *range(128, 256)]))  # its ASCII, in any encoding
    lines = [line.partition(b"#")[0].strip()[:200] for line in text.splitlines()[:_LIBSVM_LINES]]
    starts = [b" ".join(line.split()[:2]) for line in lines if line][:20]
    fitting = [start for start in starts if _LIBSVM_START.fullmatch(start)]
    return 2 * len(fitting) > len(starts) and any(b" " in start for start in fitting)
