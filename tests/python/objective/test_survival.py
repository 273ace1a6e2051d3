"""The two survival objectives against their likelihoods, far into the tails."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import isoboost
from isoboost.core import XGBoostError
from samples import integers, trees_of

NOISES = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}


def root_derivatives(params, rows, **fields):
    """The sums of the gradients and hessians, from a root that cannot split; and the metric."""
    matrix = isoboost.DMatrix(np.zeros((rows, 1)), **fields)
    model = isoboost.train({**params, "lambda": 0, "eta": 1, "base_score": 1}, matrix, 1)
    (tree,) = trees_of(model)
    hessian = tree["sum_hessian"][0]
    loss = float(isoboost.Booster(params).eval(matrix).split(":")[1])
    return -tree["split_conditions"][0] * hessian, hessian, loss


def time_loss(noise, scale, margin, lower, upper):
    with np.errstate(divide="ignore"):
        low, high = (np.log([lower, upper]) - margin) / scale
    if lower == upper:
        return np.log(scale * upper) - noise.logpdf(high)
    near, far = noise.logsf([low, high]) if low + high > 0 else noise.logcdf([high, low])
    return -near - np.log(-np.expm1(far - near))


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(
    ("lower", "upper"), [(2, 2), (1, 3), (2, 2 + 2**-10), (2, np.inf), (0, 2), (-np.inf, 2)]
)
def test_aft_derivatives_are_those_of_the_likelihood(device, noise, lower, upper):
    scale, step = 4, 2.0**-6
    params = {"objective": "survival:aft", "aft_loss_distribution": noise, "device": device}
    params["aft_loss_distribution_scale"] = scale
    for margin in (-160, -24, -9, -1, 0.5, 3, 12, 40, 160):
        before, at, after = (
            time_loss(NOISES[noise], scale, margin + shift, max(lower, 0), upper)
            for shift in (-step, 0, step)
        )
        fields = {"label_lower_bound": [lower], "label_upper_bound": [upper]}

        g, h, loss = root_derivatives(params, 1, base_margin=[margin], **fields)

        bend = (after - 2 * at + before) / step**2
        assert_allclose(g, np.clip((after - before) / (2 * step), -15, 15), rtol=1e-4, atol=1e-6)
        assert_allclose(h, np.clip(bend, 0, 15), rtol=1e-4, atol=1e-6)
        assert_allclose(loss, min(at, -np.log(1e-12)), rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("scale", [1e-6, 1, 1e12])
def test_aft_is_finite_for_any_margin_and_bounds(device, noise, scale):
    bounds = [(0, 0), (0, np.inf), (1, 1 + 2**-23), (1e-40, 1e38), (1e38, np.inf), (0, 1e-40)]
    lower, upper = np.tile(bounds, (5, 1)).T
    margins = np.repeat([-1e30, -1e3, 0, 1e3, 1e30], len(bounds))
    params = {"objective": "survival:aft", "aft_loss_distribution": noise, "device": device}
    params["aft_loss_distribution_scale"] = scale

    results = root_derivatives(
        params, len(lower), base_margin=margins, label_lower_bound=lower, label_upper_bound=upper
    )

    assert np.isfinite(results).all()


@pytest.mark.parametrize(("lower", "upper"), [(3, 2), (-2, -1), (np.inf, np.inf)])
def test_bounds_without_a_time_between_them_are_refused(lower, upper):
    matrix = isoboost.DMatrix(np.eye(2), label_lower_bound=[1, 1], label_upper_bound=[1, np.inf])
    model = isoboost.train({"objective": "survival:aft"}, matrix, 1)
    assert_array_equal(matrix.get_float_info("label_upper_bound"), [1, np.inf])

    matrix.set_info(label_lower_bound=[1, lower], label_upper_bound=[1, upper])

    with pytest.raises(XGBoostError, match=r"label_lower_bound\[1\] is .* between them"):
        model.update(matrix, 1)
    with pytest.raises(XGBoostError, match=r"label_upper_bound\[0\] is nan"):
        matrix.set_info(label_upper_bound=[np.nan, 1])


@pytest.mark.parametrize("spread", [0, 3, 120])
def test_cox_follows_breslow_with_ties_and_any_spread_of_risks(device, spread):
    rows = 300
    time = integers(1, rows, 40) + 1
    event = integers(2, rows, 4) > 0
    # Those who last longest have the least risk, so their sums are tiny beside the total.
    margins = (spread * (0.5 - time / 40) + integers(3, rows, 64) / 32).astype(np.float32)
    params = {"objective": "survival:cox", "device": device}
    for weight in (np.ones(rows), 1.0 * (time < 36), integers(4, rows, 5), 4.0 ** -(time % 9)):
        counted = event & (weight > 0)
        at_risk = (time[None, :] >= time[counted, None]) & (weight > 0)
        logs = np.where(at_risk, margins.astype(float), -np.inf)
        totals = special.logsumexp(logs, axis=1, b=weight)
        shares = np.exp(logs - totals[:, None])
        g = weight * (weight[counted] @ shares - event)
        h = weight * (weight[counted] @ (shares * (1 - np.minimum(weight, 1) * shares)))
        loss = np.average(totals - margins[counted], weights=weight[counted])
        fields = {"label": np.where(event, time, -time), "base_margin": margins, "weight": weight}

        actual = root_derivatives(params, rows, **fields)

        assert_allclose(actual, [0, h.sum(), loss], rtol=1e-5, atol=1e-4)
        # The gradients sum to 0, so only a split shows them.
        late = time > 30
        matrix = isoboost.DMatrix(1.0 * late[:, None], **fields)
        model = isoboost.train({**params, "eta": 1, "lambda": 1, "min_child_weight": 0}, matrix, 1)
        step = trees_of(model)[0]["split_conditions"][-1]
        assert_allclose(step, -g[late].sum() / (h[late].sum() + 1), rtol=1e-4)


def test_cox_weights_act_as_repeated_rows(device):
    x, weight = integers(1, (300, 2), 5), integers(2, 300, 4)
    label = (integers(3, 300, 20) + 3 * x[:, 0] + 1) * np.where(integers(4, 300, 4) > 0, 1, -1)
    params = {"objective": "survival:cox", "max_depth": 2, "device": device}
    weighted = isoboost.DMatrix(x, label, weight=weight)
    repeated = isoboost.DMatrix(np.repeat(x, weight, axis=0), np.repeat(label, weight))

    actual, expected = (isoboost.train(params, matrix, 3) for matrix in (weighted, repeated))

    assert_allclose(actual.predict(weighted), expected.predict(weighted), rtol=1e-5)
    losses = [float(actual.eval(matrix).split(":")[1]) for matrix in (weighted, repeated)]
    assert_allclose(*losses, rtol=1e-6)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("unit", [1e-6, 300, 1e9])
def test_aft_learns_times_in_any_unit(device, noise, unit):
    x = np.repeat([0, 1], 200)[:, None]
    time = unit * (1 + 2 * x[:, 0])
    matrix = isoboost.DMatrix(x, label_lower_bound=time, label_upper_bound=time)
    params = {"objective": "survival:aft", "aft_loss_distribution": noise, "device": device}

    assert_allclose(isoboost.train(params, matrix, 40).predict(matrix), time, rtol=1e-3)


def test_cox_without_events_learns_nothing():
    matrix = isoboost.DMatrix(np.eye(3), [-1, -2, 0])

    model = isoboost.train({"objective": "survival:cox"}, matrix, 2)

    assert_array_equal(model.predict(matrix), 1)
    with pytest.warns(UserWarning, match="no events"):
        assert model.eval(matrix).endswith("nan")
