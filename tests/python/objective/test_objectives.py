"""Each objective against XGBoost, across devices and threads, and at its edges."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import isoboost
from isoboost.core import XGBoostError
from objective_cases import CASES, FIXTURE, outcome
from packages import import_xgboost
from samples import (
    MANY_ROWS,
    assert_same_model,
    integers,
    intercept_of,
    learner_of,
    saved,
    trees_of,
)

X = np.arange(8.0)[:, None]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_first_trees_are_xgboosts(name, weighted):
    case = CASES[name]
    if name == "cox" and weighted:
        pytest.skip("XGBoost leaves weights out of the risk sets")
    expected = json.loads(FIXTURE.read_text())[name][weighted]

    actual = outcome(case, isoboost, weighted, metric_ties="input")

    for key in ("split_indices", "metric"):
        assert actual[key] == expected[key]
    for key in ("base_score", "split_conditions", "sum_hessian", "predictions"):
        assert_allclose(actual[key], expected[key], rtol=2e-5, atol=2e-6, err_msg=key)
    # XGBoost takes raw log odds for probabilities, and misweighs queries without a relevant row.
    if case.objective != "binary:logitraw" and not (weighted and "ndcg" in actual["metric"]):
        assert_allclose(actual["value"], expected["value"], rtol=2e-5)


@pytest.mark.filterwarnings("ignore:.*deprecated in favor")
@pytest.mark.parametrize("name", CASES)
def test_each_library_reads_the_others_file(name):
    case = CASES[name]
    xgboost = import_xgboost(case.needs_3_4, case.needs_3_5)
    for writer, reader in ((isoboost, xgboost), (xgboost, isoboost)):
        written, matrix = case.train(writer, 3, eta=1)

        read = reader.Booster({"nthread": 1}, model_file=written.save_raw())

        for margin in (False, True):
            actual = read.predict(reader.DMatrix(**case.arguments()), output_margin=margin)
            expected = written.predict(matrix, output_margin=margin)
            assert_allclose(actual, expected, rtol=2e-6, atol=1e-6)
        # We write the groups that any release needs.
        ours, theirs = (read, written) if reader is isoboost else (written, read)
        assert learner_of(ours)["objective"].keys() >= learner_of(theirs)["objective"].keys()


@pytest.mark.parametrize("name", [name for name in CASES if "reweighted" not in name])
def test_one_model_for_any_device_threads_and_row_order(device, name):
    case = CASES[name]
    rows = 20 * (MANY_ROWS // 20)
    expected, matrix = case.train(isoboost, 2, rows=rows)
    fields = case.arguments(rows=rows)
    if "group" not in fields:
        fields = {key: values[::-1] for key, values in fields.items()}
    other = isoboost.DMatrix(**fields)

    actual = isoboost.train({**case.params, "device": device, "nthread": 3}, other, 2)

    assert_same_model(actual, expected)
    assert actual.eval(other) == expected.eval(matrix)
    assert_array_equal(actual.predict(matrix), expected.predict(matrix))


@pytest.mark.parametrize("name", CASES)
def test_files_pickles_and_configurations_keep_the_losss_parameters(name):
    case = CASES[name]
    whole, matrix = case.train(isoboost, 2)
    half, _ = case.train(isoboost, 1)

    for start in (half.save_raw(), pickle.loads(pickle.dumps(half))):
        assert_same_model(isoboost.train({"max_depth": 2}, matrix, 1, xgb_model=start), whole)
    configured = isoboost.Booster()
    configured.load_config(half.save_config())
    for index in range(2):
        configured.update(matrix, index)
    assert trees_of(configured) == trees_of(whole)


@pytest.mark.parametrize("name", ["squared_targets", "absolute_targets", "logistic_labels"])
def test_each_target_is_learnt_as_it_would_be_alone(device, name):
    case = CASES[name]
    fields, params = case.arguments(), {**case.params, "device": device}
    matrix = isoboost.QuantileDMatrix(**fields)

    together = isoboost.train(params, matrix, 3).predict(matrix)

    assert_array_equal(matrix.get_label(), fields["label"])
    for target, column in enumerate(fields["label"].T):
        matrix.set_label(column)
        assert_array_equal(isoboost.train(params, matrix, 3).predict(matrix), together[:, target])


@pytest.mark.parametrize("rows", [1, 2, 257, 5000])
def test_the_quantile_intercept_is_the_labels_quantile(device, rows):
    y = ((integers(1, rows, 2001) - 1000) * 2.0 ** (integers(2, rows, 40) - 20)).astype(np.float32)
    weight = integers(3, rows, 5) + (np.arange(rows) == 0)
    alphas = np.array([0, 1, 37, 64, 127, 128]) / 128
    params = {"objective": "reg:quantileerror", "quantile_alpha": alphas, "device": device}
    x = np.zeros((rows, 1))

    plain = isoboost.train(params, isoboost.DMatrix(x, y), 1)
    weighted = isoboost.train(params, isoboost.DMatrix(x, y, weight=weight), 1)

    for model, labels in ((plain, y), (weighted, np.repeat(y, weight))):
        expected = np.quantile(labels, alphas, method="inverted_cdf")
        assert_array_equal(intercept_of(model).astype(np.float32), expected)


def test_crossed_quantiles_are_sorted_but_their_margins_are_not(device):
    model, _ = CASES["quantiles"].train(isoboost, 1, eta=0, device=device)
    margins = (integers(1, (8, 3), 9) - 4).astype(np.float32)
    matrix = isoboost.DMatrix(np.zeros((8, 4)), base_margin=margins)

    assert_array_equal(model.predict(matrix), np.sort(margins))
    assert_array_equal(model.predict(matrix, output_margin=True), margins)


@pytest.mark.parametrize("name", ["absolute", "quantiles"])
@pytest.mark.parametrize("unit", [2.0**-60, 2.0**60])
def test_smoothed_losses_are_the_same_in_any_unit(name, unit):
    case = CASES[name]
    model, matrix = case.train(isoboost, 3)
    expected = model.predict(matrix) * unit
    matrix.set_label(matrix.get_label() * unit)

    assert_array_equal(isoboost.train(case.params, matrix, 3).predict(matrix), expected)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("absolute", 3),
        ("pseudo_huber", 3),
        ("squared_log1p", 3),
        ("quantile", 3),
        ("expectile", 3),
        ("poisson", 0),
        ("tweedie", 0),
    ],
)
def test_constant_labels_are_predicted(device, name, label):
    matrix = isoboost.DMatrix(X, np.full(8, label))

    model = isoboost.train({**CASES[name].params, "device": device}, matrix, 2)

    assert_allclose(model.predict(matrix), label, rtol=2e-7, atol=1e-30)
    assert np.isfinite(float(model.eval(matrix).split(":")[1]))
    assert_array_equal(
        isoboost.Booster(model_file=model.save_raw()).predict(matrix), model.predict(matrix)
    )


def normal_derivatives(margins, y):
    precision, residual = np.exp(-margins[:, 1]), margins[:, 0] - y
    z = residual**2 * precision
    return np.c_[residual * precision, (1 - z) / 2], np.c_[precision, (1 + 2 * z) / 6]


def squared_log_derivatives(m, y):
    d = np.log1p(m) - np.log1p(y)
    return d / (1 + m), np.maximum(d, 1 - d) / (1 + m) ** 2


def softmax_derivatives(margins, y):
    g = softmax(margins, axis=1) - np.eye(3)[y.astype(int)]
    return g, np.abs(g)


DERIVATIVES = {
    "squared_log": squared_log_derivatives,
    "squared_log1p": lambda m, y: (m - np.log1p(y), np.ones_like(m)),
    "pseudo_huber": lambda m, y: ((m - y) / np.hypot(1, m - y), 1 / np.hypot(1, m - y)),
    "poisson": lambda m, y: (np.exp(m) - y, (y + 2 * np.exp(m)) / 3),
    "gamma": lambda m, y: (1 - y / np.exp(m), (1 + 2 * y / np.exp(m)) / 3),
    "tweedie": lambda m, y: (
        np.exp(0.7 * m) - y * np.exp(-0.3 * m),
        (1.7 * np.exp(0.7 * m) + 1.3 * y * np.exp(-0.3 * m)) / 3,
    ),
    "normal": normal_derivatives,
    "softprob": softmax_derivatives,
}


@pytest.mark.parametrize("name", DERIVATIVES)
def test_a_leaf_takes_the_step_of_its_formula(device, name):
    fields = CASES[name].arguments(rows=40)
    outputs = {"normal": 2, "softprob": 3}.get(name, 1)
    margins = (integers(5, (40, outputs), 64) / 8 - 0.75).squeeze()
    params = {**CASES[name].params, "lambda": 0, "eta": 1, "device": device}
    matrix = isoboost.DMatrix(**{**fields, "data": np.zeros((40, 1))}, base_margin=margins)

    trees = trees_of(isoboost.train({**params, "min_child_weight": 0}, matrix, 1))

    g, h = (fields["weight"] @ d for d in DERIVATIVES[name](margins, fields["label"].astype(float)))
    assert_allclose([tree["sum_hessian"][0] for tree in trees], h, rtol=1e-5)
    assert_allclose([tree["split_conditions"][0] for tree in trees], -g / h, rtol=1e-5)


GROUPS = np.repeat([0.0, 1.0], 500)[:, None]


@pytest.mark.parametrize("unit", [1, 1e5, 1e12])
@pytest.mark.parametrize(
    "name", ["squared_log", "squared_log1p", "pseudo_huber", "poisson", "gamma"]
)
def test_labels_of_any_size_are_learnt(device, name, unit):
    y = unit * (1 + 19 * GROUPS[:, 0])
    matrix = isoboost.DMatrix(GROUPS, y)

    model = isoboost.train({**CASES[name].params, "device": device}, matrix, 60)

    assert_allclose(model.predict(matrix), y, rtol=0.01)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e5, 1e12])
@pytest.mark.parametrize("name", ["normal", "normal_vectors"])
def test_normal_learns_each_groups_mean_and_variance_in_any_unit(device, name, unit):
    mean, deviation = unit * (1 + 4 * GROUPS[:, 0]), unit * (0.5 + GROUPS[:, 0])
    matrix = isoboost.DMatrix(GROUPS, mean + deviation * (-1) ** np.arange(1000))

    model = isoboost.train({**CASES[name].params, "device": device}, matrix, 60)

    predictions = model.predict(matrix).astype(float)
    assert_allclose(predictions[:, 0], mean, rtol=1e-3)
    assert_allclose(np.exp(predictions[:, 1] / 2), deviation, rtol=1e-3)


@pytest.mark.parametrize("name", ["normal", "normal_vectors", "squared_log1p"])
def test_estimators_and_contributions_follow_the_outputs(name):
    case = CASES[name]
    expected, matrix = case.train(isoboost, 3, False)
    x, y = case.arguments(False).values()

    model = isoboost.XGBRegressor(n_estimators=3, **case.params).fit(x, y)

    assert model.predict(x).shape == ((600, 2) if "normal" in name else (600,))
    assert_array_equal(model.predict(x), expected.predict(matrix))
    contributions = expected.predict(matrix, pred_contribs=True)
    assert_allclose(contributions.sum(-1), expected.predict(matrix, output_margin=True), atol=1e-5)


def test_reg_linear_is_an_old_name_for_squared_error():
    expected, matrix = CASES["squared"].train(isoboost, 1)
    old_file = saved(expected).replace(b"reg:squarederror", b"reg:linear")

    with pytest.warns(UserWarning, match="reg:linear.*deprecated"):
        trained, _ = CASES["squared"].train(isoboost, 1, objective="reg:linear")
    with pytest.warns(UserWarning, match="reg:linear.*deprecated"):
        loaded = isoboost.Booster(model_file=old_file)

    assert_same_model(trained, expected)
    assert_array_equal(loaded.predict(matrix), expected.predict(matrix))


@pytest.mark.parametrize("name", ["squared", "gamma", "poisson"])
def test_an_unused_scale_pos_weight_warns(name):
    with pytest.warns(UserWarning, match=f"scale_pos_weight.*{CASES[name].objective}"):
        model, _ = CASES[name].train(isoboost, 1, scale_pos_weight=2)

    assert_same_model(model, CASES[name].train(isoboost, 1)[0])


ONES, PAIRS = np.ones(8), np.ones((8, 2))
LOW = np.where(np.arange(8) == 5, -1, 1)


@pytest.mark.parametrize(
    ("params", "label", "message"),
    [
        ({"objective": "reg:squaredlogerror"}, LOW, r"label\[5\] is -1.*above -1"),
        ({"objective": "count:poisson"}, LOW, r"label\[5\] is -1.*at least 0"),
        ({"objective": "reg:tweedie"}, LOW, r"label\[5\] is -1.*at least 0"),
        ({"objective": "reg:gamma"}, LOW + 1, r"label\[5\] is 0.*above 0"),
        ({"objective": "binary:hinge"}, LOW, r"label\[5\] is -1.*0 or 1"),
        ({"objective": "binary:hinge"}, ONES / 2, r"label\[0\] is 0.5.*0 or 1"),
        ({"objective": "reg:squaredlog1perror"}, LOW, r"label\[5\] is -1.*above -1"),
        ({"objective": "reg:squaredlog1perror", "base_score": -1}, ONES, "base_score.*above -1"),
        ({"objective": "reg:normal"}, PAIRS, "2 columns.*needs one"),
        ({"objective": "reg:logistic"}, np.c_[ONES, LOW], r"label.flat\[11\] is -1.*0 to 1"),
        ({"objective": "reg:gamma", "base_score": 0}, ONES, "base_score is 0.*above 0"),
        ({"objective": "reg:quantileerror"}, ONES, "quantile_alpha is not set"),
        ({"objective": "reg:expectileerror", "expectile_alpha": [0.7, 0.2]}, ONES, "rising order"),
        ({"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.7]}, PAIRS, "2 columns"),
        ({"objective": "reg:pseudohubererror", "huber_slope": 0}, ONES, "huber_slope is 0"),
        ({"objective": "reg:tweedie", "tweedie_variance_power": 2}, ONES, "below 2"),
        ({"objective": "survival:cox"}, PAIRS, "one column of labels"),
        ({"objective": "rank:ndcg"}, PAIRS, "one column of labels"),
        ({"objective": "multi:softmax", "num_class": 2}, PAIRS, "2 columns.*needs one"),
        ({"objective": "survival:aft"}, ONES, "label_lower_bound is not set"),
        ({"num_target": 3}, PAIRS, "2 columns.*model has 3"),
        ({"base_score": [1, 2, 3]}, PAIRS, "base_score has 3 values.*2 outputs"),
    ],
)
def test_unsuitable_labels_and_parameters_are_refused(params, label, message):
    with pytest.raises(XGBoostError, match=message):
        isoboost.train(params, isoboost.DMatrix(X, label), 1)


@pytest.mark.filterwarnings("ignore:Parameter 'quantile_alpha' is not used")
def test_a_fitted_model_keeps_its_number_of_outputs():
    model, matrix = CASES["quantiles"].train(isoboost, 1)
    before = saved(model)

    with pytest.raises(XGBoostError, match=r"quantile_alpha has 1 values.*3 outputs"):
        model.set_param("quantile_alpha", 0.5)
    with pytest.raises(XGBoostError, match=r"num_target is 2.*3 outputs"):
        model.set_param("num_target", 2)
    with pytest.raises(XGBoostError, match=r"1 column.*model has 3"):
        isoboost.train({"objective": "reg:squarederror"}, matrix, 1, xgb_model=model)

    assert saved(model) == before
