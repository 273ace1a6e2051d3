"""Chooses the rows to validate on."""

import numpy as np

from .targets import Labels


def hold_out(labels: Labels, share: float, by_class: bool, seed: int) -> np.ndarray:
    """Which of the labelled rows to hold out: whole queries, or a like share of each class.

    Training keeps at least one row of each class.
    """
    if labels.qid is not None:
        ids, unit_of_row = np.unique(labels.qid[labels.rows], return_inverse=True)
        strata = np.zeros(len(ids))
    else:
        unit_of_row = np.arange(len(labels.rows))
        strata = labels.values[labels.rows, 0] if by_class else np.zeros(len(labels.rows))
    order = np.lexsort((_shuffling_keys(len(strata), seed), strata))
    _, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    quotas = np.minimum(np.floor(sizes * share + 0.5), sizes - 1)
    held = np.empty(len(strata), bool)
    held[order] = np.arange(len(strata)) < np.repeat(starts + quotas, sizes)
    return np.asarray(held[unit_of_row])


def _shuffling_keys(count: int, seed: int) -> np.ndarray:
    """NumPy promises that a bit generator's raw stream, unlike its shuffles, never changes."""
    return np.asarray(np.random.Philox(key=seed % 2**64).random_raw(count))
