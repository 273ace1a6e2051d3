"""FLAML searches over XGBoost's estimators, and makes its own subclass of one."""

import flaml
import flaml.default
from sklearn.datasets import load_breast_cancer

x, y = load_breast_cancer(return_X_y=True, as_frame=True)
search = flaml.AutoML()
search.fit(x, y, estimator_list=["xgboost", "xgb_limitdepth"], max_iter=6, time_budget=600, seed=0)
zero_shot = flaml.default.XGBClassifier().fit(x, y)

for model in search.model.estimator, zero_shot:
    assert b"isoboost" in model.get_booster().save_raw()
assert search.score(x, y) > 0.9
assert zero_shot.score(x, y) > 0.9
