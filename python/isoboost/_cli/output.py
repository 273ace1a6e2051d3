"""Writes results: to the terminal, as JSON, and as CSV that is safe in a spreadsheet."""

import codecs
import contextlib
import csv
import io
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._base.errors import XGBoostError
from .._io.files import write_file
from .arguments import UsageError

Columns: TypeAlias = list[tuple[str, np.ndarray]]

_BARE = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|[^\W\d]\w*")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_OTHER_FORMATS = (".parquet", ".pq", ".xlsx", ".xls", ".gz", ".bz2", ".xz", ".zip", ".zst")
_CELLS_IN_BATCH = 1 << 18


def printable(text: str) -> str:
    """A file's text must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def tell(note: str) -> None:
    print(printable(note), file=sys.stderr, flush=True)


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    fields = list(fields)
    width = max(len(name) for name, _ in fields)
    encoding = sys.stdout.encoding or "utf-8"
    for name, value in fields:
        line = printable(f"{name:{width}}  {value}")
        print(line.encode(encoding, "backslashreplace").decode(encoding))


def to_json(value: object) -> str:
    """Strict JSON, with null for a number that is not finite."""

    def finite(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: finite(entry) for key, entry in item.items()}
        if isinstance(item, list):
            return [finite(entry) for entry in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(finite(value))


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Before any work, refuses to write over an input or where no file can be."""
    if inputs.count("-") > 1:
        raise UsageError("Only one file can come from the standard input.")
    sources = []
    for path in filter(None, inputs):
        with contextlib.suppress(OSError, ValueError):
            sources.append(os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path))
    paths = [path for path in outputs if path is not None and path != "-"]
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise UsageError(f"Two outputs would be written to {paths[0]!r}.")
    for path in paths:
        if os.path.isfile(path) and any(os.path.samestat(os.stat(path), s) for s in sources):
            raise UsageError(f"{path!r} is an input, so it cannot be an output too.")
        if os.path.isdir(path or ".") or path.endswith(os.sep):
            raise XGBoostError(f"Cannot write {path!r}: it is a folder.")
        folder = os.path.dirname(os.path.realpath(path))
        if not os.path.exists(path) and not os.access(folder, os.W_OK):
            raise XGBoostError(f"Cannot write {path!r}: its folder is missing or read-only.")


def check_table_name(path: str | None) -> None:
    """A name must not promise a format that `write_table` lacks."""
    if path is not None and path.lower().endswith(_OTHER_FORMATS):
        raise UsageError(f"--output is {path!r}, but only CSV, TSV and JSON are written, plain.")


def write_table(path: str | None, columns: Columns, as_json: bool) -> None:
    """Arrays of objects hold text or class labels, and the others numbers."""
    table: dict[str, np.ndarray] = {}
    for name, values in columns:
        while name in table:
            name += "_"
        table[name] = values
    to_file = path not in (None, "-")
    if as_json or str(path).lower().endswith(".json"):
        content = f"{to_json({name: _listed(v) for name, v in table.items()})}\n".encode()
    else:
        tabs = to_file and str(path).lower().endswith(".tsv")
        content = b"".join(_csv_batches(table, "\t" if tabs else ","))
        if to_file and not content.isascii():  # or Excel would take it for Windows-1252
            content = codecs.BOM_UTF8 + content
    if to_file:
        write_file(str(path), content)
        return
    sys.stdout.flush()
    rest = memoryview(content)
    while rest:  # an unbuffered stream may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]


def _listed(values: np.ndarray) -> list[Any]:
    short = values.astype(str).astype(float) if values.dtype == np.float32 else values
    return list(short.tolist())


def _csv_batches(table: dict[str, np.ndarray], delimiter: str) -> Iterable[bytes]:
    yield _csv([list(map(as_cell, table))], delimiter, _quoting(table))
    quoting = _quoting(text for v in table.values() if v.dtype == object for text in set(v))
    step = _CELLS_IN_BATCH // len(table) + 1
    for start in range(0, len(next(iter(table.values()))), step):
        parts = (values[start : start + step] for values in table.values())
        fields = [map(as_cell, p) if p.dtype == object else _listed(p) for p in parts]
        yield _csv(zip(*fields, strict=True), delimiter, quoting)


def _csv(rows: Iterable[Iterable[object]], delimiter: str, quoting: Any) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _quoting(values: Iterable[object]) -> int:
    """Quotes mark 007 as text, and keep a;=1 in one cell whichever delimiter a spreadsheet uses."""
    bare = (not isinstance(value, str) or _BARE.fullmatch(value) for value in values)
    return csv.QUOTE_MINIMAL if all(bare) else csv.QUOTE_NONNUMERIC


def as_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) and not _BARE.fullmatch(value) else value
    return json.dumps(value) if isinstance(value, bool) else value
