"""Synthetic tables, made on the device that will train on them."""

import numpy as np

SIGNAL_FEATURES = 24


def features_and_signal(machine, rows, features):
    """Normal features, of which every fourth has few values, and a noisy signal of variance 1."""
    xp = machine.arrays
    generator = xp.random.default_rng(machine.seed)
    x = generator.standard_normal((rows, features), dtype=xp.float32)
    coarse = x[:, 3::4]
    coarse *= 2
    xp.rint(coarse, out=coarse)

    signal = generator.standard_normal(rows, dtype=xp.float32)
    for index, column in enumerate(x.T[:SIGNAL_FEATURES]):
        wave = xp.sin((index % 3 + 1) * column)
        gate = x[:, (7 * index + 1) % features] > 0
        signal += (wave + column * gate / 2) / (index / 4 + 1)
    return x, signal / signal.std()


def sparse_features_and_signal(machine, rows, features, row_entries, like_text):
    """A SciPy matrix, on the host, and a noisy signal of variance 1.

    A row has one entry in each of `row_entries` equal bands of columns. They are ones, evenly
    spread; or, like text, counts, with a column's frequency falling as the inverse of its rank.
    """
    from scipy import sparse

    generator = np.random.default_rng(machine.seed)
    band = features // row_entries
    columns = np.empty((rows, row_entries), np.int32)
    values = np.ones((rows, row_entries), np.float32)
    for index in range(row_entries):
        draws = generator.random(rows)
        ranks = (band + 1) ** draws - 1 if like_text else band * draws
        columns[:, index] = index * band + ranks.astype(np.int32).clip(max=band - 1)
        if like_text:
            values[:, index] = generator.geometric(0.6, rows)
    offsets = np.arange(rows + 1) * row_entries
    x = sparse.csr_matrix((values.ravel(), columns.ravel(), offsets), (rows, features))
    signal = x @ generator.standard_normal(features, dtype=np.float32) ** 5
    signal = (signal - np.median(signal)) / signal.std()
    signal += generator.standard_normal(rows, dtype=np.float32) / 4
    return x, signal / signal.std()


def grades(signal, thresholds):
    """For each row, the number of thresholds that its signal exceeds."""
    return sum((signal > threshold).astype("float32") for threshold in thresholds)


def query_sizes(machine, rows, mean):
    """Uneven sizes of about this mean that add up to `rows`, on the host."""
    generator = np.random.default_rng(machine.seed)
    ends = np.ceil(generator.gamma(3, mean / 3, 2 * rows // mean + 10)).cumsum()
    return np.diff(ends[ends < rows], prepend=0, append=rows).astype(np.int64)
