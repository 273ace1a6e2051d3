"""Matrices whose rows stay on the workers."""

from __future__ import annotations

import operator
import uuid
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from .._base.arguments import keywords_by_position
from .._base.errors import XGBoostError, wrong_type
from .._core.matrix import DMatrix, QuantileDMatrix
from .._input.array_operations import to_host
from .._input.row_order import ROW_FIELDS
from ._modules import checked_client, da, dask
from ._pieces import Fields, Piece, build, checked_partition
from ._row_order import order_check


def is_frame(collection: Any) -> bool:
    return not isinstance(collection, da.Array)


def checked_collection(name: str, collection: Any) -> Any:
    if not dask.is_dask_collection(collection) or not hasattr(collection, "to_delayed"):
        raise wrong_type(name, collection, "a Dask array, frame or series")
    if is_frame(collection) or collection.numblocks[1:] in ((), (1,)):
        return collection
    return collection.rechunk({1: -1})


def partitions_of(collection: Any) -> list[Any]:
    if is_frame(collection):  # optimising may merge the partitions of X, but not of y
        return list(collection.to_delayed(optimize_graph=False))
    return list(collection.to_delayed().ravel())


def partitions_like(data: Any, name: str, collection: Any) -> list[Any]:
    """The partitions of a field, one for each of those of `data`."""
    collection = checked_collection(name, collection)
    arrays = not is_frame(data) and not is_frame(collection)
    if arrays and name != "group" and data.shape[0] == collection.shape[0]:
        collection = collection.rechunk({0: data.chunks[0]})
    partitions = partitions_of(collection)
    if len(partitions) == data.npartitions:
        return partitions
    if name == "group":
        raise XGBoostError(
            f"group has {len(partitions)} partitions, but data has {data.npartitions}. "
            "Partition them alike."
        )
    # Dask itself merges the partitions of a narrow selection, as in frame["y"].values.
    sizes = [part.shape[0] for part in partitions_of(data)]
    pieces = dask.delayed(_cut_again, pure=False)(name, partitions, sizes)
    return [pieces[index] for index in range(data.npartitions)]


def order_checks(data: Any, fields: dict[str, Any]) -> list[Any]:
    """A task that compares the fields' indexes with that of `data`, or none if they have none."""
    frames = {name: field for name, field in fields.items() if _has_index(field)}
    if not frames or not _has_index(data):
        return []
    frames = {"data": data, **frames}
    return [order_check({name: partitions_of(frame) for name, frame in frames.items()})]


def _has_index(values: Any) -> bool:
    return dask.is_dask_collection(values) and hasattr(values, "to_delayed") and is_frame(values)


def _cut_again(name: str, parts: list[Any], sizes: list[int]) -> list[np.ndarray]:
    whole = np.concatenate([to_host(part) for part in parts])
    if len(whole) != sum(sizes):
        raise XGBoostError(f"{name} has {len(whole)} rows, but data has {sum(sizes)}.")
    return np.split(whole, np.cumsum(sizes)[:-1])


def _rows_of(fields: Fields) -> int:
    return operator.index(fields["data"].shape[0])


class DaskDMatrix:
    """Dask arrays or frames for `train` and `predict`. The cluster starts to compute them at once.

    Rows count through the partitions in their order, wherever those are placed.

    Args:
        client: The Dask client, or None for the current one.
        data: The features, as a Dask array or frame. Values for rows are Dask collections too.
        label: The target of each row, in one column or several.
        weight: A weight for each row. If there are queries, each row has its query's weight.
        base_margin: The margins that boosting starts from, in place of the model's intercept.
        missing: A value that marks a missing feature, as NaN always does. If it is None, a trained
            model applies the marker of its training rows.
        silent: Has no effect.
        feature_names: A distinct name for each column. A frame supplies its own.
        feature_types: For each column, "c" if it holds category codes, or "q", "float", "int" or
            "i" if it is numeric. A frame supplies its own.
        group: For ranking, the sizes of the consecutive queries within each partition.
        qid: For ranking, each row's query as a whole number or a text, in any order.
        label_lower_bound: For `survival:aft`, the earliest that each row's time can be.
        label_upper_bound: For `survival:aft`, the latest that each row's time can be.
        feature_weights: Each feature's relative chance of being drawn by column sampling.
        enable_categorical: Whether categorical columns are accepted.
    """

    __module__ = "isoboost.dask"

    @keywords_by_position
    def __init__(
        self,
        client: Any,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
    ) -> None:
        client = checked_client(client)
        data = checked_collection("data", data)
        if data.ndim != 2:
            raise XGBoostError(f"data has {data.ndim} dimensions, but must have rows and features.")
        if group is not None and qid is not None:
            raise XGBoostError("group and qid are both given, but only one can define the queries.")
        given = {
            "label": label,
            "weight": weight,
            "base_margin": base_margin,
            "group": group,
            "qid": qid,
            "label_lower_bound": label_lower_bound,
            "label_upper_bound": label_upper_bound,
        }
        fields = {"data": partitions_of(data)}
        for name, values in given.items():
            if values is not None:
                fields[name] = partitions_like(data, name, values)
        check = dask.delayed(checked_partition, pure=False)
        partitions = [
            check(index, {name: parts[index] for name, parts in fields.items()})
            for index in range(data.npartitions)
        ]
        # One graph, so that the checks read the partitions that are computed anyway.
        checks = order_checks(data, {name: given[name] for name in ROW_FIELDS})
        futures = client.compute([*checks, *partitions])
        self._checks: list[Any] = futures[: len(checks)]
        self._partitions: list[Any] = futures[len(checks) :]
        self._columns: int = data.shape[1]
        self._grouped = group is not None or qid is not None
        self._feature_weights = feature_weights
        self._reading = {
            "missing": missing,
            "feature_names": feature_names,
            "feature_types": feature_types,
            "enable_categorical": enable_categorical,
        }

    def num_col(self) -> int:
        """The number of features."""
        return self._columns

    def __await__(self) -> Generator[Any, None, DaskDMatrix]:
        yield from ()
        return self

    def _partition_rows(self, client: Any) -> list[int]:
        """Waits for the partitions, which a lost worker may have left to be computed again."""
        client.gather(self._checks)
        key = f"isoboost-rows-{uuid.uuid4().hex}"
        return list(client.gather(client.map(_rows_of, self._partitions, key=key)))

    def _recipe(self) -> Recipe:
        (weights,) = dask.compute(self._feature_weights, traverse=False)
        return Recipe(DMatrix, self._grouped, {**self._reading, "feature_weights": weights})


class DaskQuantileDMatrix(DaskDMatrix):
    """A DaskDMatrix of which training keeps only bins.

    Args:
        client: The Dask client, or None for the current one.
        data: The features, as a Dask array or frame. Values for rows are Dask collections too.
        label: The target of each row, in one column or several.
        max_bin: The most bins of a feature. The default is that of `ref`, or else 256.
        ref: The matrix whose cuts to use. Give an evaluation set the training matrix.
        max_quantile_batches: Has no effect, since memory does not grow with the number of batches.
        **arguments: The other arguments of `DaskDMatrix`.
    """

    __module__ = "isoboost.dask"

    def __init__(
        self,
        client: Any,
        data: Any,
        label: Any = None,
        *,
        max_bin: int | None = None,
        ref: DaskDMatrix | None = None,
        max_quantile_batches: int | None = None,
        **arguments: Any,
    ) -> None:
        if ref is not None and not isinstance(ref, DaskDMatrix):
            raise wrong_type("ref", ref, "a DaskDMatrix")
        super().__init__(client, data, label, **arguments)
        self._ref = ref
        self._binning = {"max_bin": max_bin, "max_quantile_batches": max_quantile_batches}

    def _recipe(self) -> Recipe:
        options = {**super()._recipe().options, **self._binning}
        return Recipe(QuantileDMatrix, self._grouped, options)


class Recipe:
    """All that a worker needs, but for its rows, to make its matrix."""

    def __init__(self, kind: type[DMatrix], grouped: bool, options: dict[str, Any]) -> None:
        self.kind, self.grouped, self.options = kind, grouped, options

    def make(self, pieces: list[Piece], threads: int, device: Any, ref: DMatrix | None) -> DMatrix:
        binning = {"device": device, "ref": ref} if self.kind is QuantileDMatrix else {}
        return build(self.kind, pieces, self.grouped, nthread=threads, **self.options, **binning)
