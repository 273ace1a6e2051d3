"""Opens a file, or the standard input, and finds its format."""

import codecs
import importlib
import re
import sys

from .._base.errors import XGBoostError, warn
from .delimited import read_delimited
from .files import read_file
from .libsvm import LibsvmRows, parse_libsvm
from .parquet import read_parquet
from .read_options import Reading
from .sheet import Sheet

_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d(1AY&SY|\x17rE8P)", "lzma": rb"\xfd7zXZ\0"}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\x93NUMPY": "a NumPy array",
    b"ARROW1": "an Arrow file",
    b"%PDF": "a PDF",
}
# UTF-32's little-endian mark begins as UTF-16's does.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LIBSVM_NAME = re.compile(r"\.(libsvm|svm|svmlight)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_LIBSVM_START = re.compile(rb"[-+]?[\d.][\d.,]*([eE][-+]?\d+)?(:\S+)?( (qid|\d+):[^\s:]+)?")
_SNIFFED_BYTES = 1 << 20


def source_name(path: str) -> str:
    if path == "-":
        return "the standard input"
    return path if path.isprintable() else repr(path)


def read_source(path: str, reading: Reading) -> Sheet | LibsvmRows:
    """Goes by what the file holds, not by its name. "-" is the standard input."""
    name = source_name(path)
    content = _unpacked(name, sys.stdin.buffer.read() if path == "-" else read_file(path))
    if reading.format == "parquet" or (reading.format is None and content.startswith(b"PAR1\x15")):
        return read_parquet(name, content, reading)
    for magic, what in _OTHER_FORMATS.items():
        if content.startswith(magic):
            raise XGBoostError(f"{name} is {what}. Unpack it, or save it as CSV or Parquet.")
    text = _as_utf8(name, content, reading)
    if not text or text.isspace():
        raise XGBoostError(f"{name} is empty.")
    if reading.format != "libsvm" and (reading.format or not _is_libsvm(path, text)):
        return read_delimited(name, text, reading)
    try:
        rows = parse_libsvm(text, reading.indexing_mode or 0)
    except XGBoostError as error:
        raise XGBoostError(f"{name} (read as LIBSVM), {error}") from None
    if rows.labels.size == 0:
        raise XGBoostError(f"{name} has no data rows.")
    return rows


def _unpacked(name: str, content: bytes) -> bytes:
    for module, magic in _COMPRESSIONS.items():
        if re.match(magic, content):
            try:
                return bytes(importlib.import_module(module).decompress(content))
            except MemoryError:
                raise
            except Exception as error:  # each module has its own
                raise XGBoostError(f"{name} cannot be unpacked by {module}: {error}.") from None
    return content


def _as_utf8(name: str, content: bytes, reading: Reading) -> bytes:
    marked = (encoding for mark, encoding in _MARKS.items() if content.startswith(mark))
    encoding = reading.encoding or next(marked, None)
    if encoding is None and content.isascii() and b"\0" not in content[:4]:
        return content
    option = reading.flag("encoding", "NAME")
    if encoding is None and b"\0" in content[:4]:
        raise XGBoostError(
            f"{name} is binary, or UTF-16 without a byte-order mark. If it is text, give its "
            f"encoding, such as {reading.flag('encoding', 'utf-16-le')}."
        )
    try:
        return content.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except LookupError:
        raise XGBoostError(f"encoding is {encoding!r}, which is no known text encoding.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        fault = f"{name}, line {line}: the text is not {encoding or 'UTF-8'}"
    if encoding is None and b"\0" not in content and not content.startswith(codecs.BOM_UTF8):
        try:
            text = content.decode("cp1252").encode()
        except UnicodeError:
            fault += " or Windows-1252"
        else:
            warn(f"{fault}, so it is read as Windows-1252. If that is wrong, use {option}.")
            return text
    raise XGBoostError(f"{fault}. If it is a text file, give its encoding with {option}.")


def _is_libsvm(path: str, text: bytes) -> bool:
    if _LIBSVM_NAME.search(path):
        return True
    lines = [line.partition(b"#")[0].strip()[:200] for line in text[:_SNIFFED_BYTES].splitlines()]
    starts = [b" ".join(line.split()[:2]) for line in lines if line][:20]
    fitting = [start for start in starts if _LIBSVM_START.fullmatch(start)]
    return 2 * len(fitting) > len(starts) and any(b" " in start for start in fitting)
