"""Chooses the rows of folds and of the validation set.

All draws come from NumPy's RandomState, whose stream is the same in every release.
"""

import numpy as np
from numpy.typing import NDArray

from .._base.errors import XGBoostError

Indices = NDArray[np.intp]


def plain_folds(count: int, folds: int, seed: int | None) -> Indices:
    """The fold of each of `count` items: consecutive runs, of a permutation if there is a seed."""
    order = np.arange(count) if seed is None else _generator(seed).permutation(count)
    fold_of = np.empty(count, np.intp)
    for fold, items in enumerate(np.array_split(order, folds)):
        fold_of[items] = fold
    return fold_of


def stratified_folds(labels: np.ndarray, folds: int, seed: int | None) -> Indices:
    """Deals each class out in turn. For one seed, these are StratifiedKFold's folds."""
    generator = None if seed is None else _generator(seed)
    fold_of, dealt = np.empty(len(labels), np.intp), 0
    for members in _classes(labels):
        hand = np.sort(np.arange(dealt, dealt + len(members)) % folds)
        if generator is not None:
            generator.shuffle(hand)
        fold_of[members] = hand
        dealt += len(members)
    return fold_of


def held_out(strata: np.ndarray, fraction: float, seed: int, unit: str) -> NDArray[np.bool_]:
    """Marks about `fraction` of each stratum, but never the whole of one, and at least one item."""
    generator = _generator(seed)
    classes = [generator.permutation(members) for members in _classes(strata)]
    held, owed = np.zeros(len(strata), bool), 0.0
    for members in classes:  # what rounding takes from one stratum goes to the next
        owed += fraction * len(members)
        taken = min(max(round(owed), 0), len(members) - 1)
        held[members[:taken]] = True
        owed -= taken
    if not held.any():
        largest = max(classes, key=len, default=np.empty(0, np.intp))
        if len(largest) < 2:
            raise XGBoostError(
                f"validation_fraction is {fraction}, but there are too few {unit} to hold one out."
            )
        held[largest[0]] = True
    return held


def _classes(labels: np.ndarray) -> list[Indices]:
    """The positions of each value, with the values in order of first appearance."""
    if len(labels) == 0:
        return []
    order = np.argsort(labels, kind="stable")
    ordered = labels[order]
    runs = np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)
    return sorted(runs, key=lambda members: int(members[0]))


def _generator(seed: int) -> np.random.RandomState:
    return np.random.RandomState(seed % 2**32)
