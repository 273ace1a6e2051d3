"""Converts a column whose texts are all as programs write them, a batch at a time.

Such a column never exists as text in full. Any other needs a look at each of its distinct texts.
"""

from typing import Any

from .arrow_arrays import from_strings, library, to_column
from .sheet import DATE, NUMBER, Cells
from .typed_tables import days_of


class PlainColumn:
    """Tries integers, floats and then ISO timestamps. `fits` turns false when none will do."""

    def __init__(self, mark: str | None, missing: Any, has_markers: bool) -> None:
        self._arrow, self._compute = library("pyarrow"), library("pyarrow.compute")
        self._mark, self._missing = mark, missing
        self._looks_for_gaps = has_markers  # a marker such as 1900-01-01 would convert
        self._gaps: set[str] = set()
        self._chunks: list[Any] = []
        moments = [self._arrow.timestamp("us", zone) for zone in (None, "UTC")]
        self._types = [self._arrow.int64(), *([self._arrow.float64()] if mark else []), *moments]
        self.fits = True

    def add(self, texts: Any) -> None:
        while self.fits:
            if (values := self._converted(texts)) is not None:
                self._chunks.append(values)
                return
            if not self._looks_for_gaps and self._has_gaps(texts):
                self._looks_for_gaps = True
            else:
                self._give_up_type(texts)

    def try_on(self, sample: list[str]) -> None:
        """A few rows settle the type much sooner than a batch that fails."""
        self.add(from_strings(sample).cast("string"))
        self._chunks.clear()

    def cells(self, name: str, read_texts: Any) -> Cells:
        kind = self._types[0]
        values = self._arrow.chunked_array(self._chunks, kind)
        self._chunks = []
        gaps = frozenset(self._gaps)
        if self._arrow.types.is_timestamp(kind):
            return Cells(name, days_of(values), DATE, read_texts, gaps=gaps)
        # Integers are spelt as the file has them, so it need not be read again.
        spelt = self._arrow.types.is_integer(kind) and not gaps
        return Cells(name, to_column(values), NUMBER, None if spelt else read_texts, gaps=gaps)

    def _has_gaps(self, texts: Any) -> bool:
        return bool(self._compute.is_in(texts, self._missing).true_count)

    def _converted(self, texts: Any) -> Any:
        compute, kind = self._compute, self._types[0]
        if self._looks_for_gaps:
            absent = compute.is_in(texts, self._missing)
            self._gaps.update(texts.filter(absent).unique().to_pylist())
            texts = compute.if_else(absent, self._arrow.nulls(len(texts), texts.type), texts)
        is_float = self._arrow.types.is_floating(kind)
        if is_float and self._mark == ",":
            if compute.match_substring(texts, ".").true_count:
                return None
            texts = compute.replace_substring(texts, ",", ".")
        try:
            values = texts.cast(kind)
        except self._arrow.ArrowInvalid:
            return None
        if is_float and compute.is_nan(values).true_count:
            return None
        if self._arrow.types.is_integer(kind):
            # Anything but 0 itself that starts so is a code, such as 007 or 0x1F.
            led = compute.binary_length(texts.filter(compute.starts_with(texts, "0")))
            if (compute.max(led).as_py() or 0) > 1:
                return None
        return values

    def _give_up_type(self, texts: Any) -> None:
        """Only integers can become another type, and not if they are codes or too long."""
        types, kind = self._arrow.types, self._types.pop(0)
        are_whole = (
            types.is_integer(kind)
            and not self._compute.match_substring_regex(
                texts, r"\d[-.,eE]|[.,]\d|(?i:inf)"
            ).true_count
        )
        has_values = any(chunk.null_count < len(chunk) for chunk in self._chunks)
        widens = types.is_integer(kind) and types.is_floating(self._types[0])
        self.fits = bool(self._types) and not are_whole and (widens or not has_values)
        if not self.fits:
            self._chunks = []
        elif has_values:
            self._chunks = [chunk.cast(self._types[0], safe=False) for chunk in self._chunks]
        else:
            self._chunks = [self._arrow.nulls(len(c), self._types[0]) for c in self._chunks]
