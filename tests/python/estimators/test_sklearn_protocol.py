"""The estimators under scikit-learn's own checks and inside its meta-estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from samples import judged, sample

sklearn = pytest.importorskip("sklearn", "1.6")

from sklearn.base import clone  # noqa: E402
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402
from sklearn.utils.estimator_checks import check_estimator  # noqa: E402

DATA = sample("binary", rows=200)

# docs/estimators.md gives the reasons, and other tests here check what does hold.
EXCEPTIONS = {
    "check_regressor_multioutput",
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
}


class RankerOfSingleRows(isoboost.XGBRanker):
    """The checks know nothing of queries. With one for each row, their weights fit."""

    def fit(self, X, y, sample_weight=None):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, qid=np.arange(rows), sample_weight=sample_weight)

    def score(self, X, y):
        return super().score(X, y, group=[len(y)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        isoboost.XGBClassifier(),
        isoboost.XGBRegressor(),
        isoboost.XGBRFClassifier(),
        isoboost.XGBRFRegressor(),
        RankerOfSingleRows(objective="rank:pairwise", eval_metric="rmse"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator.set_params(n_estimators=5, n_jobs=1), on_fail=None)

    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not {name: error for name, error in failed.items() if name not in EXCEPTIONS}
    assert sum(r["status"] == "passed" for r in results) > 40


def test_whole_weights_are_repeated_rows_but_for_rounding():
    data, counts = sample(rows=200), np.arange(200) % 3 + 1
    model = isoboost.XGBRegressor(n_estimators=3, max_depth=3, max_bin=16, n_jobs=1)

    weighted = clone(model).fit(data.x, data.y, sample_weight=counts)

    repeated = clone(model).fit(data.x.repeat(counts, 0), data.y.repeat(counts))
    assert_allclose(weighted.predict(data.x), repeated.predict(data.x), atol=1e-6)


def test_several_targets_are_predicted_in_float32():
    y = np.column_stack([DATA.y, 5 - 2 * DATA.y])

    predicted = isoboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(DATA.x, y).predict(DATA.x)

    assert predicted.dtype == np.float32
    assert_allclose(predicted[:, 1], 5 - 2 * predicted[:, 0], atol=1e-5)


def test_a_search_reaches_kwargs_and_stops_early_within_a_pipeline():
    model = isoboost.XGBClassifier(n_jobs=1, validation_fraction=0.2, early_stopping_rounds=2)
    grid = {"xgbclassifier__eta": [0.0, 0.5]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2, scoring="roc_auc")

    search.fit(DATA.x, np.where(DATA.y, "yes", "no"), xgbclassifier__verbose=False)

    assert search.cv_results_["mean_test_score"][0] == 0.5 < 0.6 < search.best_score_
    best = search.best_estimator_[-1]
    assert best.kwargs == {"eta": 0.5}
    assert best.get_booster().num_boosted_rounds() == best.best_iteration + 1


def test_weights_and_queries_are_routed():
    data = judged("rank:ndcg", rows=200, queries=10)
    x, y, qid = data["data"], data["label"], data["qid"]
    options = {"return_estimator": True, "return_indices": True, "error_score": "raise"}

    with sklearn.config_context(enable_metadata_routing=True):
        ranker = isoboost.XGBRanker(n_estimators=2, n_jobs=1)
        ranker.set_fit_request(qid=True).set_score_request(qid=True)
        routed = {"qid": qid, "groups": qid}
        ranked = cross_validate(ranker, x, y, cv=GroupKFold(2), params=routed, **options)
        regressor = isoboost.XGBRegressor(n_estimators=2, n_jobs=1)
        regressor.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        routed = {"sample_weight": DATA.weight}
        weighted = cross_validate(regressor, x, y, cv=KFold(2), params=routed, **options)

    kept, held = (ranked["indices"][side][0] for side in ("train", "test"))
    scores = ranker.fit(x[kept], y[kept], qid=qid[kept]).predict(x[held])
    assert ranked["test_score"][0] == isoboost.metrics.ndcg(y[held], scores, qid=qid[held], k=32)
    regressor.fit(x[100:], y[100:], sample_weight=DATA.weight[100:])
    assert_array_equal(weighted["estimator"][0].predict(x), regressor.predict(x))


def test_subclasses_clone_and_print_only_what_was_set():
    class Wider(isoboost.XGBRegressor):
        def __init__(self, quantile_alpha=0.5, **kwargs):
            super().__init__(**kwargs)
            self.quantile_alpha = quantile_alpha

    class Narrower(isoboost.XGBRegressor):
        def __init__(self, depth=2):
            super().__init__(max_depth=depth)
            self.depth = depth

    params = clone(Wider(0.9, max_depth=3, eta=1)).get_xgb_params()
    assert (params["quantile_alpha"], params["max_depth"], params["eta"]) == (0.9, 3, 1)
    assert clone(Narrower(4)).get_xgb_params()["max_depth"] == 4
    assert repr(isoboost.XGBRFClassifier(gamma=2, eta=1)) == "XGBRFClassifier(eta=1, gamma=2)"
