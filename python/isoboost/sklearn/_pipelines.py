"""Finds evaluation rows that a scikit-learn pipeline has passed on without transforming them.

A pipeline transforms X, but hands `eval_set` to its last step as it is, and tells that step
nothing. Callers who know this transform those rows themselves. So the pipeline's own arguments are
read from the call stack, and the evaluation rows are compared with X before and after its steps.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from .._input.array_operations import take, to_host
from .._input.array_views import is_instance
from .._input.row_order import require_same_order, row_index
from ._rows import Rows

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 1000, 200
_LEAST_RANK_CHANGE = 0.1  # rows that move less than this reach much the same leaves
_LEAST_STANDARD_ERRORS = 3
_TIMES_NEARER, _TIMES_NEARER_DESPITE_DRIFT = 3, 15
_RAW, _IN_DOUBT, _DONE = 1, 0, -1  # what a column looks like
_QUANTILES = np.linspace(0.05, 0.95, 19)


@dataclass(frozen=True)
class Wrapper:
    """A call of `fit` that is under way, on an estimator that transforms X or y for ours."""

    estimator: Any
    field: str  # of Rows
    raw: Any  # that field, as the wrapper got it
    has_eval_set: bool

    def advice(self) -> str:
        name = type(self.estimator).__name__
        how = "pipeline[:-1].fit(X, y).transform" if self.field == "data" else "its transformer"
        return (
            f"looks like the rows before {name} has transformed them for training, and {name} "
            f"does not transform eval_set. Set validation_fraction in its place, or transform it "
            f"first with {how}. If it is transformed already, fit the estimator outside {name}."
        )


def enclosing_wrappers() -> Iterator[Wrapper]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        # The names of a method's arguments are public, unlike those of its other variables.
        code = frame.f_code
        if code.co_name == "fit" and code.co_varnames[:3] == ("self", "X", "y"):
            arguments = frame.f_locals
            caller = arguments.get("self")
            if is_instance(caller, "sklearn.pipeline", "Pipeline"):
                yield Wrapper(caller, "data", arguments.get("X"), _has_eval_set(frame))
            elif is_instance(caller, "sklearn.compose", "TransformedTargetRegressor"):
                yield Wrapper(caller, "label", arguments.get("y"), _has_eval_set(frame))
        frame = frame.f_back


def _has_eval_set(frame: FrameType) -> bool:
    call = inspect.getargvalues(frame)
    return any(name.endswith("eval_set") for name in call.locals.get(call.keywords or "", ()))


def require_raw_order(wrapper: Wrapper, rows: Rows) -> None:
    """Most steps drop the index, but keep the rows in their order."""
    if wrapper.field == "data" and row_index(rows.data) is None:
        for name, values in rows.row_arguments().items():
            require_same_order(row_index(wrapper.raw), name, values)


def is_untransformed(
    wrapper: Wrapper, train: Rows, held: Rows, in_memory: Callable[[Any], Any]
) -> bool:
    """False in doubt, since transformed rows may have drifted from the training rows."""
    raw = in_memory(wrapper.raw)
    done, given = (in_memory(getattr(rows, wrapper.field)) for rows in (train, held))
    if raw is done or given is done:
        return False
    if wrapper.field == "data" and _shape(raw)[0] not in (0, _shape(done)[0]):
        done = _transformed(wrapper.estimator, raw)  # rows were resampled or held out on the way
    before_width, after_width, width = (_shape(each)[1] for each in (raw, done, given))
    if width != after_width or width != before_width:
        return width == before_width
    if _shape(raw)[0] != _shape(done)[0]:
        return False
    samples = [_sample(each) for each in (raw, done, given)]
    before, after, own = map(_column_keys, samples)
    if all(hasattr(each, "columns") for each in samples):
        if set(own) != set(after) or set(own) != set(before):
            return set(own) == set(before)
        before = after = own  # columns are matched by name
    keys = list(zip(before, after, own, strict=True))[:: width // _SAMPLE_COLUMNS + 1]
    columns = [tuple(map(_column, samples, triple)) for triple in keys]
    votes = [vote for triple in columns if (vote := _vote(*triple)) is not None]
    if any(votes) or not votes or wrapper.field != "data":
        return sum(votes) > 0
    # A rotation can leave each column's distribution as it was, but not its bearing on the labels.
    return _correlates_as_raw(columns, [in_memory(rows.label) for rows in (train, held)])


def _correlates_as_raw(columns: list[tuple[Any, ...]], labels: list[Any]) -> bool:
    """Whether the evaluation rows' correlations with the labels are clearly those of raw X."""
    firsts = [to_host(_sample(each)) for each in labels]
    firsts = [each if each.ndim == 1 else each[:, 0] for each in firsts]
    ranks = np.unique(np.concatenate(firsts), return_inverse=True)[1]
    y_train, y_held = np.split(ranks, [len(firsts[0])])
    correlations = [
        list(map(_correlation, triple, (y_train, y_train, y_held)))
        for triple in columns
        if all(column is not None for column in triple)
    ]
    raw, done, own = np.reshape(correlations, (-1, 3)).T
    to_raw, to_done = np.linalg.norm(own - raw), np.linalg.norm(own - done)
    return bool(to_done > max(_TIMES_NEARER * to_raw, _LEAST_STANDARD_ERRORS / len(y_held) ** 0.5))


def _correlation(column: np.ndarray, y: np.ndarray) -> float:
    """0 for a constant column, and NaN if the rows do not pair up, as Dask's partitions may not."""
    if len(column) != len(y):
        return np.nan
    present = np.isfinite(column)
    column, y = column[present], y[present]
    if len(y) == 0 or np.ptp(column) == 0 or np.ptp(y) == 0:
        return 0
    return float(np.corrcoef(column, y)[0, 1])


def _transformed(pipeline: Any, rows: Any) -> Any:
    for _, step in pipeline.steps[:-1]:
        rows = step.transform(rows) if hasattr(step, "transform") else rows
    return rows


def _shape(values: Any) -> tuple[int, int]:
    if hasattr(values, "shape"):
        return values.shape[0], (*values.shape, 1)[1]
    if not isinstance(values, Sequence) or not values:
        return 0, 0
    return len(values), len(values[0]) if isinstance(values[0], (list, tuple, np.ndarray)) else 1


def _sample(values: Any) -> Any:
    """Evenly spaced rows, which are the same ones for tables of one length."""
    marks = np.zeros(_shape(values)[0], bool)
    marks[:: len(marks) // _SAMPLE_ROWS + 1] = True
    return take("X", values, marks)


def _column_keys(table: Any) -> list[Any]:
    names = getattr(table, "column_names", None) if not hasattr(table, "iloc") else None
    return list(names or getattr(table, "columns", range(_shape(table)[1])))


def _column(table: Any, key: Any) -> np.ndarray | None:
    """None unless it holds numbers."""
    if len(table.shape) > 1:
        table = table[key] if hasattr(table, "columns") else table[:, [key]]
    try:
        return to_host(table).astype(np.float64).ravel()
    except (TypeError, ValueError):
        return None


def _vote(raw: np.ndarray | None, done: np.ndarray | None, own: np.ndarray | None) -> int | None:
    """Which of the other two the column `own` looks like, or None if the steps hardly change it."""
    if raw is None or done is None or own is None:
        if (raw is None) == (done is None):
            return None
        return _DONE if (own is None) == (done is None) else _RAW
    if np.isnan(own).any() and np.isnan(raw).any() and not np.isnan(done).any():
        return _RAW
    both = np.isfinite(raw) & np.isfinite(done)
    own = own[np.isfinite(own)]
    if not both.any() or own.size == 0:
        return None
    # A tree's thresholds are training values, in float32.
    ordered = np.sort(done[both].astype(np.float32))
    ranks = [
        np.searchsorted(ordered, np.maximum(each[both].astype(np.float32), ordered[0]), "right")
        for each in (raw, done)
    ]
    if np.abs(ranks[0] - ranks[1]).mean() < _LEAST_RANK_CHANGE * len(ordered):
        return None
    raw, done = (each[np.isfinite(each)] for each in (raw, done))
    to_raw, to_done = (
        np.abs(np.quantile(own, _QUANTILES) - np.quantile(each, _QUANTILES)).mean()
        for each in (raw, done)
    )
    if to_raw > _TIMES_NEARER * to_done:
        return _DONE
    chance = _LEAST_STANDARD_ERRORS / own.size**0.5  # in standard deviations
    if to_done <= chance * done.std():
        return _IN_DOUBT
    # Transformed rows can drift toward the raw values, so rows that differ from those need more.
    times = _TIMES_NEARER if to_raw <= chance * raw.std() else _TIMES_NEARER_DESPITE_DRIFT
    # A column with a trend, such as a time, lies beside the raw values rather than among them.
    in_spreads = to_done * raw.std() > _TIMES_NEARER_DESPITE_DRIFT * to_raw * done.std()
    return _RAW if in_spreads or to_done > times * to_raw else _IN_DOUBT
