"""A worker's partitions, and the matrix that they make."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .._base.library import call
from .._core.data_iter import DataIter
from .._core.gathered_rows import spelt_out
from .._core.matrix import DMatrix
from .._core.worker_group import all_gather, own_group
from .._input.array_operations import take, to_host
from .._input.frame_views import view_field
from .._input.query_ids import text_ids

Fields = dict[str, Any]  # "data", and other arguments of DMatrix with an entry for each row


def checked_partition(index: int, fields: Fields) -> Fields:
    """Queries become a `qid` on the host, and their weights one for each row, so rows can move."""
    rows = fields["data"].shape[0]
    if "group" in fields:
        sizes = to_host(fields.pop("group")).astype(np.int64)
        if sizes.sum() != rows or (sizes < 0).any():
            raise XGBoostError(
                f"group does not add up to the {rows} rows of partition {index}. Use qid for "
                "queries that straddle partitions."
            )
        fields["qid"] = np.repeat((index << 32) + np.arange(len(sizes), dtype=np.int64), sizes)
        if "weight" in fields and len(fields["weight"]) == len(sizes):
            fields["weight"] = np.repeat(to_host(fields["weight"]), sizes)
    if "qid" in fields:
        texts = text_ids(fields["qid"])
        fields["qid"] = to_host(fields["qid"]).ravel() if texts is None else np.array(texts, object)
        if "weight" in fields:
            weight = to_host(fields["weight"]).ravel()
            ids, queries = np.unique(fields["qid"], return_inverse=True)
            fields["weight"] = weight[queries] if rows != len(weight) == len(ids) else weight
    for name, values in fields.items():
        if values.shape[0] != rows:
            raise XGBoostError(
                f"{name} has {values.shape[0]} rows in partition {index}, but data has {rows}. "
                "Partition them alike."
            )
    return fields


@dataclass
class Piece:
    """Rows of one partition, in their order."""

    numbers: range | np.ndarray  # among the rows of all partitions
    fields: Fields

    @staticmethod
    def whole(first: int, fields: Fields) -> Piece:
        return Piece(range(first, first + fields["data"].shape[0]), fields)

    def marked(self, marks: np.ndarray) -> Piece:
        if marks.all():
            return self
        fields = {name: take(name, values, marks) for name, values in self.fields.items()}
        return Piece(spelt_out(self.numbers)[marks], fields)


def _shared_queries(pieces: list[Piece]) -> tuple[np.ndarray, np.ndarray]:
    """The rising ids of the queries that several workers may have, and the rank that takes each."""
    distinct = [np.unique(piece.fields["qid"]) for piece in pieces]
    spans = all_gather([(ids[0], ids[-1]) for ids in distinct])
    del spans[own_group().rank]
    claim = None
    if pieces:  # only ids within another's span are sent, which for sorted ids is very few
        own = np.unique(np.concatenate(distinct))
        inside = np.zeros(len(own), bool)
        for low, high in (span for theirs in spans for span in theirs):
            inside[np.searchsorted(own, low) : np.searchsorted(own, high, "right")] = True
        claim = own[inside]
    claims = {rank: ids for rank, ids in enumerate(all_gather(claim)) if ids is not None}
    claimed = np.concatenate(list(claims.values()))
    ranks = np.repeat(list(claims), [len(ids) for ids in claims.values()])
    order = np.argsort(claimed, kind="stable")
    ids, firsts, counts = np.unique(claimed[order], return_index=True, return_counts=True)
    return ids, ranks[order][firsts + np.arange(len(ids)) % counts]


def _with_whole_queries(pieces: list[Piece]) -> list[Piece]:
    """Moves the rows of each query that straddles workers to one of those."""
    group = own_group()
    shared, takers = _shared_queries(pieces)
    if len(shared) == 0:
        return pieces
    bound: list[list[Piece]] = [[] for _ in range(group.size)]
    for piece in pieces:
        ids = piece.fields["qid"]
        places = np.minimum(np.searchsorted(shared, ids), len(shared) - 1)
        ranks = np.where(shared[places] == ids, takers[places], group.rank)
        for rank in np.unique(ranks):
            bound[rank].append(piece.marked(ranks == rank))
    kept, bound[group.rank] = bound[group.rank], []
    for message in group.all_to_all([pickle.dumps(each) for each in bound]):
        kept += pickle.loads(message)
    return sorted(kept, key=lambda piece: piece.numbers[0])


class _Batches(DataIter):
    def __init__(self, batches: list[Fields]) -> None:
        self._batches = batches
        self.reset()

    def reset(self) -> None:
        self._left = iter(self._batches)

    def next(self, input_data: Callable[..., None]) -> bool:
        if (batch := next(self._left, None)) is not None:
            input_data(**batch)
        return batch is not None


def build(kind: type[DMatrix], pieces: list[Piece], grouped: bool, **options: Any) -> DMatrix:
    """This worker's rows, with the categories and cuts of all. Every worker must call it."""
    if grouped:
        pieces = _with_whole_queries(pieces)
    later = ("qid", "weight") if grouped else ()
    batches = [{name: p.fields[name] for name in p.fields if name not in later} for p in pieces]
    matrix = kind(_Batches(batches), **options)
    if pieces:
        _number_rows(matrix, [piece.numbers for piece in pieces])
        if grouped:
            _set_queries(matrix, pieces)
    return matrix


def _number_rows(matrix: DMatrix, parts: list[range | np.ndarray]) -> None:
    first = int(parts[0][0])
    consecutive = parts[-1][-1] - first + 1 == matrix.num_row()
    listed = (
        None if consecutive else view_field("numbers", np.concatenate([*map(spelt_out, parts)]))
    )
    call("matrix_number_rows", matrix._handle, first, listed)
    vars(matrix)["_row_numbers"] = parts  # which give a custom metric the rows in their order


def _set_queries(matrix: DMatrix, pieces: list[Piece]) -> None:
    qid = np.concatenate([piece.fields["qid"] for piece in pieces])
    _, firsts, queries = np.unique(qid, return_index=True, return_inverse=True)
    matrix.set_info(qid=qid if qid.dtype.kind in "iuf" else queries)
    if "weight" not in pieces[0].fields:
        return
    weight = np.concatenate([piece.fields["weight"] for piece in pieces])
    matrix.set_weight(weight[firsts])
    if (odd := np.flatnonzero(weight != weight[firsts][queries])).size:
        raise XGBoostError(
            f"weight differs between the rows of query {qid[odd[0]]}, but a query has one weight."
        )
