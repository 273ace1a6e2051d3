"""shap's explainers take the models, also those that look at the name of a model's class."""

import shap
import xgboost as xgb
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

x, y = load_wine(return_X_y=True, as_frame=True)
regressor = xgb.XGBRegressor(n_estimators=5).fit(x, y)
classifier = xgb.XGBClassifier(n_estimators=5).fit(x, y)

for model in regressor, classifier:
    assert b"isoboost" in model.get_booster().save_raw()
    result = shap.Explainer(model)(x)
    margins = model.predict(x, output_margin=True)
    assert_allclose(result.values.sum(1) + result.base_values, margins, atol=1e-4)
gains = shap.explainers.other.TreeGain(regressor).attributions(x)
assert_allclose(gains[0], regressor.feature_importances_)
