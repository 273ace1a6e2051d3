"""Parquet files, through pyarrow."""

from typing import Any

from .._base.errors import XGBoostError
from .._base.optional_imports import require
from .._input.arrow_c_data import read_arrow
from .._input.columns import Column
from .read_options import Reading
from .sheet import CATEGORY, DATE, NUMBER, Cells, Sheet, normalise

_TICKS_IN_DAY = {"s": 86400, "ms": 86400e3, "us": 86400e6, "ns": 86400e9}


def read_parquet(name: str, content: bytes, reading: Reading) -> Sheet:
    arrow, parquet = (require(module, "Parquet") for module in ("pyarrow", "pyarrow.parquet"))
    try:
        table = parquet.ParquetFile(arrow.BufferReader(content)).read()
        row_labels = (table.schema.pandas_metadata or {}).get("index_columns", [])
        columns = [
            _cells(arrow, normalise(title), values)
            for title, values in zip(table.column_names, table.columns, strict=True)
            if not (title in row_labels and title.startswith("__index_level_"))
        ]
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise XGBoostError(f"{name} cannot be read as Parquet: {error}") from None
    return Sheet(name, reading, columns, table.num_rows)


def _cells(arrow: Any, name: str, values: Any) -> Cells:
    def read(array: Any) -> Column:
        return read_arrow(f"Column {name!r}", array).columns[0]

    def texts() -> list[str]:
        return list(values.cast(arrow.string()).fill_null("").to_pylist())

    types, kind = arrow.types, values.type
    if types.is_dictionary(kind):
        kind = kind.value_type
        values = values.cast(kind)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return Cells(name, stored=read(values.dictionary_encode()), kind=CATEGORY)
    if types.is_date(kind) or types.is_timestamp(kind) or types.is_time(kind):
        ticks = read(values.cast(f"int{kind.bit_width}")).filled()
        unit = "ms" if types.is_date64(kind) else getattr(kind, "unit", "")
        days = Column(ticks / _TICKS_IN_DAY.get(unit, 1))
        return Cells(name, stored=days, kind=DATE, exact_texts=texts)
    try:
        exact = texts if types.is_decimal(kind) else None
        return Cells(name, stored=read(values), kind=NUMBER, exact_texts=exact)
    except XGBoostError:  # it matters only if the column is used
        return Cells(name, unreadable=str(kind))
