"""interpret.explanation gives what shap's plots take."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets

import isoboost
from isoboost.interpret import explanation, shap_values

shap = pytest.importorskip("shap")


def test_rows_follow_the_models_columns_and_show_their_categories():
    frame, y = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    frame["sex"] = frame["sex"].map({1: "one", 2: "two"}).astype("category")
    frame.loc[0, "bmi"] = -999
    model = isoboost.train({"nthread": 1}, isoboost.DMatrix(frame, y, missing=-999), 4)
    later = frame.iloc[:30, ::-1].assign(sex=frame["sex"].cat.reorder_categories(["two", "one"]))

    result = explanation(model, later)

    assert result.feature_names == list(frame)
    assert_array_equal(result.values, shap_values(model, frame[:30])[0])
    assert_allclose(result.values.sum(1) + result.base_values, model.inplace_predict(later), 1e-5)
    assert_array_equal(result[:, "age"].data, frame["age"][:30])
    assert result.display_data[:, 1].tolist() == frame["sex"][:30].tolist()
    assert np.isnan(result.data[0, 2])


def test_classes_are_the_last_axis_and_the_plots_draw():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("Agg")
    iris = datasets.load_iris()
    model = isoboost.XGBClassifier(n_estimators=3, n_jobs=1)
    model.fit(iris.data, iris.target_names[iris.target])

    result = explanation(model, iris.data, X_background=iris.data[::10])

    margins = model.predict(iris.data, output_margin=True)
    assert_allclose(result.values.sum(1) + result.base_values, margins, atol=1e-5)
    one = result[:, :, "virginica"]
    assert_array_equal(one.values, result.values[:, :, 2])
    for plot, shown in ((shap.plots.beeswarm, one), (shap.plots.waterfall, one[0])):
        plot(shown, show=False)
        assert any("f2" in label.get_text() for label in pyplot.gcf().axes[0].get_yticklabels())
        pyplot.close("all")
