"""The paired bootstrap. Its units are rows or whole queries, and a resample is a count of each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from .._core.facts import metric_facts
from ..config import config_context

# Gives some metrics' values when each unit counts so many times.
Scorer: TypeAlias = Callable[[np.ndarray], Sequence[float] | np.ndarray]
Interval: TypeAlias = tuple[float, float]

_JACKKNIFE_GROUPS = 50
_NORMAL = NormalDist()


@dataclass(frozen=True)
class Comparison:
    """One metric of two sets of scores for the same rows.

    `difference` is `first - second`, and its interval runs from `low` to `high`.
    """

    metric: str
    first: float
    second: float
    difference: float
    low: float
    high: float
    first_interval: Interval
    second_interval: Interval

    @property
    def better(self) -> str | None:
        """Either "first" or "second", or None if the interval includes 0."""
        if not (self.low > 0 or self.high < 0):
            return None
        return "first" if (self.low > 0) == higher_is_better(self.metric) else "second"


def higher_is_better(metric: str) -> bool:
    facts = metric_facts(metric)
    return facts is not None and facts.higher_is_better


def paired_bootstrap(
    metrics: Sequence[str],
    first: Scorer,
    second: Scorer,
    units: int,
    confidence: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
) -> list[Comparison]:
    """Both scorers see the same resamples, so the noise that they share cancels."""

    def statistics(counts: np.ndarray) -> np.ndarray:
        one, other = np.array(first(counts)), np.array(second(counts))
        return np.array([one, other, one - other])

    # NumPy promises that a bit generator's raw stream, unlike its other draws, never changes.
    stream = np.random.Philox(key=seed % 2**64)

    def resample() -> np.ndarray:
        drawn = stream.random_raw(units) % np.uint64(units)
        return np.bincount(drawn.astype(np.intp), minlength=units)

    with np.errstate(invalid="ignore"):  # two infinite losses have no difference
        values = statistics(np.ones(units, np.intp))
        with config_context(verbosity=0):  # a resample may lack a class, and is then left out
            draws = np.array([statistics(resample()) for _ in range(resamples)])
            groups = np.argsort(stream.random_raw(units)) % _JACKKNIFE_GROUPS
            jackknife = np.array([statistics(groups != group) for group in np.unique(groups)])

    comparisons = []
    for index, metric in enumerate(metrics):
        one, other, difference = (
            _interval(value, draws[:, side, index], jackknife[:, side, index], units, confidence)
            for side, value in enumerate(values[:, index])
        )
        comparisons.append(Comparison(metric, *values[:, index].tolist(), *difference, one, other))
    return comparisons


def _interval(
    value: float, draws: np.ndarray, jackknife: np.ndarray, units: int, confidence: float
) -> Interval:
    """Efron's bias-corrected and accelerated (BCa) interval, since losses are skewed."""
    draws, jackknife = draws[np.isfinite(draws)], jackknife[np.isfinite(jackknife)]
    if units < 2 or len(draws) < 2 or not math.isfinite(value):
        return math.nan, math.nan
    below = (draws < value).sum() + (draws == value).sum() / 2
    bias = _NORMAL.inv_cdf((below + 0.5) / (len(draws) + 1))
    influence = jackknife.mean() - jackknife if len(jackknife) else jackknife
    size = np.linalg.norm(influence)
    acceleration = float(((influence / size) ** 3).sum() / 6) if size else 0.0

    # The bootstrap is too narrow for few units, so z becomes Student's t, to first order, and takes
    # Bessel's correction.
    z = _NORMAL.inv_cdf((1 + confidence) / 2)
    z = (z + (z**3 + z) / (4 * (units - 1))) * math.sqrt(units / (units - 1))
    levels = [
        _NORMAL.cdf(bias + end / max(1 - acceleration * end, 1e-9)) for end in (bias - z, bias + z)
    ]
    low, high = np.quantile(draws, levels, method="weibull")
    return float(low), float(high)


def share_interval(share: float, count: float) -> Interval:
    """Wilson's 95% interval, which unlike a bootstrap has a width when the share is 0 or 1."""
    pull = _NORMAL.inv_cdf(0.975) ** 2 / count
    middle, half = share + pull / 2, math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    return max((middle - half) / (1 + pull), 0), min((middle + half) / (1 + pull), 1)


def mean_scorer(values: np.ndarray, weights: np.ndarray | None) -> Scorer:
    """Of a table with a row for each metric and a column for each unit. NaN is left out."""
    present = ~np.isnan(values) * (1.0 if weights is None else weights)
    terms = np.nan_to_num(values) * present
    return lambda counts: (terms * counts).sum(axis=1) / (present * counts).sum(axis=1)
