"""The scikit-learn estimators, for Dask collections."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.errors import XGBoostError
from .._core.booster import Booster
from ..callback import TrainingCallback
from ..collective import Config
from ..sklearn import (
    XGBClassifier,
    XGBModel,
    XGBRanker,
    XGBRegressor,
    XGBRFClassifier,
    XGBRFRegressor,
)
from ..sklearn._class_weights import class_totals, weighted_rows
from ..sklearn._labels import class_numbers, distinct_labels
from ..sklearn._model import Plan
from ..sklearn._parameters import shows_all_parameters
from ..sklearn._rows import Rows
from ._matrix import (
    DaskDMatrix,
    DaskQuantileDMatrix,
    checked_collection,
    is_frame,
    order_checks,
    partitions_like,
    partitions_of,
)
from ._modules import blocking, checked_client, da, dask
from ._prediction import map_rows, no_rows, predict
from ._training import train


class DaskScikitLearnBase(XGBModel):
    """Fits on a cluster, and predicts lazily, partition by partition."""

    __module__ = "isoboost.dask"
    _OWN_PARAMETERS = XGBModel._OWN_PARAMETERS | {"coll_cfg", "allow_group_split"}
    _local: type[XGBModel] = XGBModel  # the same estimator for rows in memory
    _client: Any = None

    def __init__(self, *, coll_cfg: Config | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.coll_cfg = coll_cfg

    @property
    def client(self) -> Any:
        """The current client, unless one is set. It is not pickled."""
        return checked_client(self._client)

    @client.setter
    def client(self, client: Any) -> None:
        self._client = client

    def __dir__(self) -> list[str]:  # so that tools which read every attribute need no cluster
        return [name for name in super().__dir__() if name != "client"]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_client"}

    def __await__(self) -> Any:
        yield from ()
        return self

    # Fitting

    def _fit(self, *arguments: Any) -> Any:
        return blocking(self.client, lambda: XGBModel._fit(self, *arguments))

    def _in_memory(self, values: Any) -> Any:
        if not dask.is_dask_collection(values):
            return values
        return self._computed(partitions_of(checked_collection("X", values))[0])[0]

    def _hold_out(self, rows: Rows, fraction: float, seed: int) -> tuple[Rows, Rows]:
        raise XGBoostError("validation_fraction is not implemented for Dask. Give fit an eval_set.")

    def _create_dmatrix(self, plan: Plan, rows: Rows, ref: Any) -> Any:
        arguments = {**rows.arguments(), **self._matrix_options()}
        del arguments["nthread"]
        if ref is None:
            arguments["feature_weights"] = plan.feature_weights
        if plan.needs_values():
            return DaskDMatrix(self.client, **arguments)
        return DaskQuantileDMatrix(self.client, **arguments, ref=ref, max_bin=self.max_bin)

    def _train(
        self, params: dict[str, Any], dtrain: Any, **options: Any
    ) -> tuple[Booster, TrainingCallback.EvalsLog]:
        result = train(self.client, params, dtrain, coll_cfg=self.coll_cfg, **options)
        return result["booster"], result["history"]

    # Prediction

    def _as_local(self) -> Any:
        local: Any = object.__new__(self._local)
        local.__dict__.update(self.__getstate__(), _Booster=copy.copy(self.get_booster()))
        return local

    def _map(self, method: str, X: Any, base_margin: Any, **options: Any) -> Any:
        def predictor(local: Any, rows: Any, margin: Any) -> Any:
            return getattr(local, method)(rows, base_margin=margin, **options)

        def run() -> Any:
            local = self._as_local()
            example = predictor(local, no_rows(self.get_booster()), None)
            return map_rows(predictor, local, X, base_margin, example, stays_on_gpu=True)

        return blocking(self.client, run)

    def predict(self, X: Any, *, base_margin: Any = None, **options: Any) -> Any:
        """A lazy Dask collection. The arguments are those of the local estimator."""
        return self._map("predict", X, base_margin, **options)

    def apply(self, X: Any, iteration_range: tuple[int, int] | None = None) -> Any:
        return predict(
            self.client,
            self.get_booster(),
            self._features(X),
            missing=self._marker(),
            pred_leaf=True,
            iteration_range=self._rounds(iteration_range),
        )

    def _score_by(self, metric: str, X: Any, y: Any, sample_weight: Any) -> Any:
        """Only the predictions, labels and weights come to the client."""

        def run() -> float:
            predicted, labels, weights = self._computed(self.predict(X), y, sample_weight)
            local = self._as_local()
            local.predict = lambda _: predicted
            # The predictions have the index of X, with which those of the others must agree.
            return float(local._score_by(metric, predicted, labels, weights))

        return blocking(self.client, run)

    def _computed(self, *collections: Any) -> tuple[Any, ...]:
        return tuple(dask.compute(*collections, scheduler=self.client, traverse=False))


@shows_all_parameters
class DaskXGBRegressor(DaskScikitLearnBase, XGBRegressor):
    """XGBRegressor for Dask collections."""

    __module__ = "isoboost.dask"
    _local = XGBRegressor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)


@shows_all_parameters
class DaskXGBClassifier(DaskScikitLearnBase, XGBClassifier):
    """XGBClassifier for Dask collections."""

    __module__ = "isoboost.dask"
    _local = XGBClassifier

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def _check_order(self, rows: Rows, whose: str) -> None:
        """Now, since the numbers of the classes have no index."""
        fields = {name + whose: values for name, values in rows.row_arguments().items()}
        self._computed(*order_checks(rows.data, fields))

    def _label_columns(self, y: Any) -> int:
        return int(y.shape[1]) if checked_collection("y", y).ndim > 1 else 1

    def _distinct_labels(self, name: str, y: Any) -> np.ndarray:
        find = dask.delayed(_labels_in, pure=False)
        parts = partitions_of(checked_collection(name, y))
        found = [each for each in self._computed(*(find(name, p) for p in parts)) if len(each)]
        return distinct_labels(name, np.concatenate(found or [[]]))

    def _class_numbers(self, name: str, y: Any, labels: np.ndarray, classes: np.ndarray) -> Any:
        class_numbers(name, labels, labels, classes)  # refuses an unknown label at once
        y = checked_collection(name, y)
        number: Callable[..., Any] = dask.delayed(class_numbers, pure=False)
        parts = partitions_of(y)
        sizes = [np.nan] * len(parts) if is_frame(y) else y.chunks[0]
        shape = y.shape[1:]
        return da.concatenate(
            [
                da.from_delayed(number(name, part, labels, classes), (rows, *shape), np.float32)
                for part, rows in zip(parts, sizes, strict=True)
            ]
        )

    def _class_totals(self, rows: Rows, classes: int) -> np.ndarray:
        total = dask.delayed(class_totals, pure=False)
        totals = self._computed(*(total(*pair, classes) for pair in _pairs(rows)))
        return np.asarray(sum(totals))

    def _weighted_rows(self, rows: Rows, factors: np.ndarray) -> Any:
        weigh = dask.delayed(weighted_rows, pure=False)
        parts = zip(_pairs(rows), rows.label.chunks[0], strict=True)
        return da.concatenate(
            [da.from_delayed(weigh(*pair, factors), (size,), np.float32) for pair, size in parts]
        )

    def predict_proba(
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """A lazy Dask collection with a column for each of `classes_`."""
        options = {"validate_features": validate_features, "iteration_range": iteration_range}
        return self._map("predict_proba", X, base_margin, **options)


def _pairs(rows: Rows) -> list[tuple[Any, Any]]:
    """Each partition's labels, and its weights or None."""
    labels = partitions_of(rows.label)
    if rows.weight is None:
        return [(part, None) for part in labels]
    return list(zip(labels, partitions_like(rows.label, "sample_weight", rows.weight), strict=True))


def _labels_in(name: str, partition: Any) -> Any:
    return distinct_labels(name, partition) if len(partition) else []


@shows_all_parameters
class DaskXGBRanker(DaskScikitLearnBase, XGBRanker):
    """XGBRanker for Dask collections. `sample_weight` gives each row its query's weight.

    Queries are always made whole, whether or not `allow_group_split` would let them be split.
    """

    __module__ = "isoboost.dask"
    _local = XGBRanker

    def __init__(self, *, allow_group_split: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.allow_group_split = allow_group_split

    def score(self, X: Any, y: Any, *, group: Any = None, qid: Any = None) -> Any:
        """As XGBRanker's. It brings the rows to the client; `eval_set` scores them in place."""

        def run() -> float:
            rows, labels, sizes, ids = self._computed(X, y, group, qid)
            return float(self._as_local().score(rows, labels, group=sizes, qid=ids))

        return blocking(self.client, run)


@shows_all_parameters
class DaskXGBRFRegressor(DaskXGBRegressor, XGBRFRegressor):
    """XGBRFRegressor for Dask collections."""

    __module__ = "isoboost.dask"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)


@shows_all_parameters
class DaskXGBRFClassifier(DaskXGBClassifier, XGBRFClassifier):
    """XGBRFClassifier for Dask collections."""

    __module__ = "isoboost.dask"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
