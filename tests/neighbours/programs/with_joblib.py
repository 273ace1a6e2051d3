"""A search on worker processes scores as one in this process does."""

import joblib
import xgboost as xgb
from numpy.testing import assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV

x, y = load_diabetes(return_X_y=True)
here, there = (
    GridSearchCV(xgb.XGBRegressor(n_estimators=3), {"max_depth": [1, 4]}, n_jobs=jobs).fit(x, y)
    for jobs in (1, 2)
)
assert_array_equal(here.cv_results_["mean_test_score"], there.cv_results_["mean_test_score"])

joblib.dump(there, "search.joblib")
assert b"isoboost" in joblib.load("search.joblib").best_estimator_.get_booster().save_raw()
