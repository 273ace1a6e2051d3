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


def grades(signal, thresholds):
    """For each row, the number of thresholds that its signal exceeds."""
    return sum((signal > threshold).astype("float32") for threshold in thresholds)


def query_sizes(machine, rows, mean):
    """Uneven sizes of about this mean that add up to `rows`, on the host."""
    generator = np.random.default_rng(machine.seed)
    ends = np.ceil(generator.gamma(3, mean / 3, 2 * rows // mean + 10)).cumsum()
    return np.diff(ends[ends < rows], prepend=0, append=rows).astype(np.int64)
