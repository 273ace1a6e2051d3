"""What a user can say about a file, to settle what it leaves open."""

import shlex
from dataclasses import dataclass, field

from .._base.errors import XGBoostError

FORMATS = ("csv", "tsv", "xlsx", "jsonl", "parquet", "arrow", "libsvm")
DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass
class Reading:
    """None leaves a matter to what the file shows."""

    format: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    skip_lines: int | None = None
    header: bool | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: list[str] = field(default_factory=list)
    not_missing: list[str] = field(default_factory=list)
    numeric: list[str] = field(default_factory=list)
    percent: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    keep_totals: bool = False
    indexing_mode: int | None = None
    usual_decimal: str | None = None  # the training file's, for a file that shows none
    usual_units: dict[str, str] = field(default_factory=dict)  # the training file's, by column
    in_uri: bool = False  # how the user gives these, and so how a message must spell them

    def __post_init__(self) -> None:
        choices = {"format": FORMATS, "decimal": DECIMAL_MARKS, "dates": DATE_ORDERS}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise XGBoostError(f"{name} is {value!r}, but must be one of {list(allowed)}.")
        if self.skip_lines is not None and self.skip_lines < 0:
            raise XGBoostError(f"{self.flag('skip_lines', self.skip_lines)} must not be negative.")
        try:
            b"text".decode(self.encoding or "utf-8", "replace")
        except (LookupError, ValueError):
            raise XGBoostError(
                f"encoding is {self.encoding!r}, which is no known text encoding."
            ) from None
        if self.delimiter is not None:
            self.delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if len(self.delimiter) != 1 or self.delimiter in '"\r\n\0':
                raise XGBoostError(
                    f"delimiter is {self.delimiter!r}, but must be one character, tab or space."
                )

    def flag(self, name: str, value: object) -> str:
        """An option as this user would type it."""
        if self.in_uri:
            return f"?{name}={int(value) if isinstance(value, bool) else value}"
        if isinstance(value, bool):
            return f"--{name.replace('_', '-')}" if value else f"--no-{name}"
        text = shlex.quote(str(value)) if str(value).isprintable() else repr(value)
        return f"--{name.replace('_', '-')}{'=' if str(value).startswith('-') else ' '}{text}"

    def wrong_encoding(self, source: str, tried: str) -> XGBoostError:
        return XGBoostError(
            f"{source} is not {tried} text. If it is a text file, give its encoding with "
            f"{self.flag('encoding', 'NAME')}, such as cp1252, cp1251, shift_jis or utf-16-le."
        )
