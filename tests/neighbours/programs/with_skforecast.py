"""skforecast tells an estimator of its categories only if the class says that it is XGBoost's."""

import numpy as np
import pandas as pd
import xgboost as xgb
from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster
from skforecast.recursive import ForecasterRecursive

rng = np.random.default_rng(0)
days, codes = pd.date_range("2024-01-01", periods=300), rng.integers(6, size=300)
exog = pd.DataFrame({"event": pd.Categorical(np.array(list("abcdef"))[codes])}, days)
y = pd.Series(10.0 * (codes % 2) + rng.normal(size=300), days, name="y")

forecaster = ForecasterRecursive(xgb.XGBRegressor(n_estimators=10), lags=2)
forecaster.fit(y[:280], exog=exog[:280])

booster = forecaster.estimator.get_booster()
assert booster.feature_types == ["q", "q", "c"]
assert b"isoboost" in booster.save_raw()
assert (forecaster.predict(20, exog=exog[280:]) - y[280:]).abs().mean() < 2

folds = TimeSeriesFold(steps=20, initial_train_size=240, refit=True)
here, there = (
    backtesting_forecaster(forecaster, y, folds, "mean_absolute_error", exog=exog, n_jobs=jobs)[1]
    for jobs in (1, 2)
)
pd.testing.assert_frame_equal(here, there)
