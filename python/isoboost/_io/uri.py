"""A path, or XGBoost's "path?format=csv&label_column=0", as the arguments of a matrix."""

import os
from typing import Any, NamedTuple
from urllib.parse import unquote

from .._base.errors import XGBoostError
from .files import checked_path
from .idle_rows import without_idle_rows
from .libsvm import LibsvmRows
from .matrix_fields import (
    QueryColumn,
    as_frame,
    as_sparse,
    query_weights,
    read_features,
    read_numbers,
    read_queries,
    read_weights,
)
from .read_options import Reading
from .sheet import Cells, Sheet
from .source import read_source

_TEXTS = ("format", "sheet", "encoding", "delimiter", "decimal", "dates")
_INTEGERS = ("skip_lines", "header", "keep_totals", "indexing_mode", "num_col")
_LISTS = ("missing", "not_missing", "numeric", "percent", "categorical", "ignore")
_COLUMNS = ("label_column", "weight_column", "qid_column")


class FileData(NamedTuple):
    data: Any
    label: Any
    weight: Any
    qid: Any


def read_uri(uri: object, label: Any, weight: Any, qid: Any, group: Any) -> FileData:
    """The fields that are given replace the file's own."""
    path, options = _split(checked_path("data", uri))
    chosen = {name: options.pop(name) for name in (*_COLUMNS, "num_col") if name in options}
    content = read_source(os.path.join(".", path) if path == "-" else path, Reading(**options))
    if isinstance(content, LibsvmRows):
        if unused := [name for name in chosen if name in _COLUMNS]:
            raise XGBoostError(f"{path} is LIBSVM, to which {unused[0]} does not apply.")
        data = as_sparse(content, chosen.get("num_col"))
        own = FileData(data, content.labels, content.weights, content.qid)
    elif "num_col" in chosen:
        raise XGBoostError(f"{path} is a table, to which num_col does not apply.")
    else:
        own = _from_sheet(content, chosen)
    own_qid = numbers = own.qid if qid is None and group is None else None
    if isinstance(own_qid, QueryColumn):  # a query may go on in the file of the next batch
        own_qid, numbers = own_qid.ids[own_qid.numbers], own_qid.numbers
    return FileData(
        own.data,
        own.label if label is None else label,
        query_weights(path, own.weight, numbers) if weight is None else weight,
        own_qid if qid is None else qid,
    )


def _split(uri: str) -> tuple[str, dict[str, Any]]:
    options: dict[str, Any] = {"in_uri": True}
    if "?" not in uri or os.path.exists(uri):
        return uri, options
    path, _, query = uri.rpartition("?")
    if "#" in query:
        raise XGBoostError(
            f"{uri!r} names a cache after '#', but external memory takes a DataIter."
        )
    for pair in filter(None, query.split("&")):
        name, _, value = map(unquote, pair.partition("="))
        if name in _LISTS:
            options.setdefault(name, []).append(value)
        elif name in (*_TEXTS, *_COLUMNS):
            options[name] = value
        elif name in _INTEGERS:
            least = {"indexing_mode": -1, "num_col": 1}.get(name, 0)
            if not value.removeprefix("-").isdecimal() or not least <= int(value) < 2**31:
                raise XGBoostError(f"{name} is {value!r}, but must be an integer from {least} up.")
            options[name] = bool(int(value)) if name in ("header", "keep_totals") else int(value)
        else:
            known = ", ".join((*_COLUMNS, *_TEXTS, *_INTEGERS, *_LISTS))
            raise XGBoostError(f"{uri!r} has the option {name!r}, but the options are {known}.")
    return path, options


def _from_sheet(sheet: Sheet, chosen: dict[str, str]) -> FileData:
    if chosen.get("label_column", "-1") != "-1":  # rows to predict must all keep their places
        sheet = without_idle_rows(sheet)
    found = [_column(sheet, name, chosen.get(name, "-1")) for name in _COLUMNS]
    label, weight, qid = (
        None if cells is None else read(sheet, cells)
        for cells, read in zip(found, (read_numbers, read_weights, read_queries), strict=True)
    )
    features = read_features(sheet, [cells for cells in found if cells is not None])
    return FileData(as_frame(sheet, features), label, weight, qid)


def _column(sheet: Sheet, option: str, name: str) -> Cells | None:
    """By its number from 0, as in XGBoost, or else by name."""
    if name == "-1":
        return None
    if name.isdecimal() and int(name) < len(sheet.columns):
        return sheet.columns[int(name)]
    return sheet.require(name, option)
