"""Compares the index of each field with that of the features, across all partitions."""

from typing import Any

from .._input.row_order import IndexDigest
from ._modules import dask


def order_check(partitions: dict[str, list[Any]]) -> Any:
    """A task that fails if a frame's index is that of the first frame in another order."""
    digest = dask.delayed(_digest, pure=False)
    digests = [[digest(part) for part in parts] for parts in partitions.values()]
    return dask.delayed(_compare, pure=False)(list(partitions), digests)


def _digest(partition: Any) -> IndexDigest:
    return IndexDigest.of(partition.index)


def _compare(names: list[str], digests: list[list[IndexDigest]]) -> None:
    features, *fields = map(IndexDigest.joined, digests)
    for name, field in zip(names[1:], fields, strict=True):
        features.require_same_order(name, field)
