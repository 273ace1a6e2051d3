"""The bytes of a file or of the standard input, unpacked as they are read."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import IO, Any

from .._base.errors import XGBoostError
from .files import cannot_read, read_file
from .sheet import listed

ZIP = b"PK\x03\x04"
MOST_ROW_BYTES = 16 << 20
_FREE_BYTES, _MOST_EXPANSION = 64 << 20, 250
_HEAD_BYTES, _HEAD_LINES = 1 << 20, 8
_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
# RuntimeError is zipfile's for a password, or for a method that it lacks.
DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class Source:
    """Can be read many times. A pipe cannot, so its bytes are held in `content`."""

    def __init__(self, path: str, name: str, content: bytes | None = None) -> None:
        self.path, self.name = path, name
        if content is None and not os.path.isfile(path):
            content = read_file(path)
        self._content = content

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            file = open(self.path, "rb") if self._content is None else io.BytesIO(self._content)  # noqa: SIM115
        except OSError as error:
            raise cannot_read(self.path, error) from error
        with file:
            with _unpacking(self.name):
                stream = self._unpacked(file)
            yield file if stream is file else io.BufferedReader(_Bounded(self.name, stream, file))

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    @cached_property
    def head(self) -> tuple[bytes, bool]:
        """The first lines, and whether they are the whole file."""
        with self.open() as stream:
            head = stream.read(_HEAD_BYTES)
            while len(head) < 2 * MOST_ROW_BYTES and _lines(head) < _HEAD_LINES:
                if not (more := stream.read(len(head))):
                    break
                head += more
            return head, not stream.read(1)

    def _unpacked(self, file: IO[bytes]) -> Any:
        start = file.read(10)
        file.seek(0)
        if start.startswith(ZIP):
            archive = zipfile.ZipFile(file)
            if "xl/workbook.xml" not in archive.namelist():
                return archive.open(self._only_member(archive))
            file.seek(0)
        opener = next((it for magic, it in _OPENERS.items() if re.match(magic, start)), None)
        return file if opener is None else opener(file)

    def _only_member(self, archive: zipfile.ZipFile) -> str:
        # macOS adds hidden files of its own.
        names = [name for name in archive.namelist() if os.path.basename(name)[:1] not in "."]
        if len(names) != 1:
            raise XGBoostError(
                f"{self.name} is a zip archive of {len(names)} files ({listed(names)}), but must "
                "hold one. Unpack it, or save the table as CSV or xlsx."
            )
        return names[0]


def open_source(path: str) -> Source:
    """A path of "-" is the standard input."""
    return Source(path, source_name(path), sys.stdin.buffer.read() if path == "-" else None)


def source_name(path: str) -> str:
    if path == "-":
        return "the standard input"
    return path if path.isprintable() else repr(path)


def require_bounded(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(_FREE_BYTES, _MOST_EXPANSION * packed):
        raise XGBoostError(
            f"{name} unpacks to over {_FREE_BYTES >> 20} MiB and over {_MOST_EXPANSION} times its "
            "size, which is the limit. If it is sound, unpack it or save it as CSV first."
        )


def _lines(text: bytes) -> int:
    return max(text.count(b"\n"), text.count(b"\r"))


@contextlib.contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise XGBoostError(f"{name} cannot be unpacked: {str(error).rstrip('.')}.") from None


class _Bounded(io.RawIOBase):
    """Compares with the packed bytes read so far, so that a large file is refused early too."""

    def __init__(self, name: str, stream: Any, file: IO[bytes]) -> None:
        self._name, self._stream, self._file, self._size = name, stream, file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _unpacking(self._name):
            count: int = self._stream.readinto(buffer)
        self._size += count
        require_bounded(self._name, self._size, self._file.tell())
        return count
