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

    z, comparisons = _critical_value(confidence, units), []
    for index, metric in enumerate(metrics):
        one, other, difference = values[:, index].tolist()
        first_interval, second_interval = (
            _bca_interval(value, draws[:, side, index], jackknife[:, side, index], z)
            for side, value in enumerate((one, other))
        )
        # Differences are seldom skewed, and BCa's noisy corrections then cover less often.
        low, high = _percentiles(draws[:, 2, index], -z, z)
        comparisons.append(
            Comparison(metric, one, other, difference, low, high, first_interval, second_interval)
        )
    return comparisons


def _critical_value(confidence: float, units: int) -> float:
    """The bootstrap is too narrow for few units, so this is Student's t, to first order, with
    Bessel's correction (Hesterberg's expanded interval). One unit gives NaN."""
    z, freedom = _NORMAL.inv_cdf((1 + confidence) / 2), units - 1 or math.nan
    return (z + (z**3 + z) / (4 * freedom)) * math.sqrt(units / freedom)


def _bca_interval(value: float, draws: np.ndarray, jackknife: np.ndarray, z: float) -> Interval:
    """Efron's bias-corrected and accelerated interval, since losses are skewed."""
    draws, jackknife = draws[np.isfinite(draws)], jackknife[np.isfinite(jackknife)]
    if not math.isfinite(value) or not len(jackknife):
        return math.nan, math.nan
    below = (draws < value).sum() + (draws == value).sum() / 2
    bias = _NORMAL.inv_cdf((below + 0.5) / (len(draws) + 1))
    influence = jackknife.mean() - jackknife
    size = np.linalg.norm(influence)
    acceleration = float(((influence / size) ** 3).sum() / 6) if size else 0.0
    low, high = (bias + end / max(1 - acceleration * end, 1e-9) for end in (bias - z, bias + z))
    return _percentiles(draws, low, high)


def _percentiles(draws: np.ndarray, low: float, high: float) -> Interval:
    """At the levels that these standard normal values have. Undefined draws are left out."""
    draws = draws[~np.isnan(draws)]
    if math.isnan(low) or len(draws) < 2 or np.isinf(draws).any():
        return math.nan, math.nan
    # Weibull's positions keep the mean coverage right however few the draws are.
    ends = np.quantile(draws, [_NORMAL.cdf(low), _NORMAL.cdf(high)], method="weibull")
    return float(ends[0]), float(ends[1])


def share_interval(share: float, count: float) -> Interval:
    """Wilson's 95% interval, which unlike a bootstrap has a width when the share is 0 or 1."""
    pull = _NORMAL.inv_cdf(0.975) ** 2 / count
    middle, half = share + pull / 2, math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    return max((middle - half) / (1 + pull), 0), min((middle + half) / (1 + pull), 1)


def mean_scorer(values: np.ndarray, weights: np.ndarray) -> Scorer:
    """Of a table with a row for each metric and a column for each unit. NaN is left out."""
    present = ~np.isnan(values) * weights
    terms = np.nan_to_num(values) * present
    return lambda counts: (terms * counts).sum(axis=1) / (present * counts).sum(axis=1)
