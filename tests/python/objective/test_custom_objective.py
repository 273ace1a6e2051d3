"""Rounds from a caller's gradients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import isoboost
from isoboost.core import XGBoostError
from isoboost.objective import Objective, OnDevice, TreeObjective
from objective_cases import CASES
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


def squared(margins, matrix):
    return margins - matrix.get_label(), np.ones_like(margins)


def built_in(name, device="cpu"):
    """A model of three rounds from an intercept of 0.5, its matrix and its parameters."""
    model, matrix = CASES[name].train(isoboost, 3, False, boost_from_average=False)
    return model, matrix, {"max_depth": 2, "device": device}


@pytest.mark.parametrize("name", ["squared", "squared_targets"])
def test_squared_error_by_hand_gives_the_built_in_trees(device, name):
    expected, matrix, params = built_in(name, device)

    actual = isoboost.train(params, matrix, 3, obj=squared)

    assert trees_of(actual) == trees_of(expected)
    assert_array_equal(intercept_of(actual), intercept_of(expected))


@pytest.mark.parametrize("objective", [squared, OnDevice(squared, like=None)])
def test_margins_leave_out_the_dropped_trees(device, objective):
    params = {"max_depth": 2, "rate_drop": 0.5, "one_drop": 1, "base_score": 0, "device": device}
    expected, matrix = CASES["squared"].train(isoboost, 4, False, **params)

    model = isoboost.train(params, matrix, 4, obj=objective)

    assert learner_of(model)["gradient_booster"] == learner_of(expected)["gradient_booster"]


def test_num_class_alone_gives_a_custom_objective_its_outputs(device):
    def cross_entropy(margins, matrix):
        p = softmax(margins, axis=1)
        g = p - np.eye(3)[matrix.get_label().astype(int)]
        return g, np.abs(g)

    expected, matrix, params = built_in("softprob", device)

    model = isoboost.train({**params, "num_class": 3}, matrix, 3, obj=cross_entropy)

    loaded = isoboost.Booster(model_file=model.save_raw())
    margins = loaded.predict(matrix, output_margin=True)
    assert_allclose(softmax(margins, axis=1), expected.predict(matrix), atol=1e-6)
    assert_array_equal(loaded.predict(matrix), margins.argmax(axis=1))


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        np.float64,
        np.ndarray.tolist,
        lambda a: np.repeat(a[::-1], 2, 1)[::-1, ::2],
    ],
)
def test_gradients_may_have_any_layout(device, arrange):
    expected, matrix, params = built_in("squared_targets", device)
    model = isoboost.Booster(params)

    for index in range(3):
        model.update(matrix, index, lambda *given: tuple(map(arrange, squared(*given))))

    assert trees_of(model) == trees_of(expected)


def test_flat_gradients_are_read_row_by_row(device):
    expected, matrix, params = built_in("squared_targets", device)
    model = isoboost.Booster(params)
    grad = 0.5 - matrix.get_label().ravel()

    with pytest.warns(FutureWarning, match="shape"):
        model.boost(matrix, 0, grad=grad, hess=np.ones_like(grad))

    assert trees_of(model) == trees_of(expected[0])


@pytest.mark.parametrize("low", [0, -1])
def test_hessians_may_be_zero_or_negative_among_many_rows(device, low):
    x = integers(1, (MANY_ROWS, 1), 2)
    grad = np.where(x[:, 0] == 1, 1, -0.5)
    hess = np.where(integers(2, MANY_ROWS, 4) == 0, low, 1.0)
    model = isoboost.Booster({"device": device, "eta": 1, "base_score": 0})

    model.boost(isoboost.DMatrix(x), 0, grad=grad, hess=hess)

    expected = -np.bincount(x[:, 0], grad) / (np.bincount(x[:, 0], hess) + 1)
    assert_allclose(model.inplace_predict(np.array([[0], [1]])), expected, rtol=1e-6)


def test_a_loss_that_is_not_convex_gives_xgboosts_trees():
    xgboost = import_xgboost()

    def cauchy(margins, matrix):
        r = 2 * (margins - matrix.get_label())
        return r / (1 + r**2), 2 * (1 - r**2) / (1 + r**2) ** 2

    fields, params = CASES["squared"].arguments(), {"max_depth": 3, "nthread": 1}
    ours, theirs = (
        library.train(params, library.DMatrix(**fields), 2, obj=cauchy).inplace_predict(
            fields["data"]
        )
        for library in (isoboost, xgboost)
    )

    assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("custom", [False, True])
def test_a_custom_metric_gets_margins_only_beside_a_custom_objective(custom):
    def logistic(margins, matrix):
        return expit(margins) - matrix.get_label(), expit(margins) * expit(-margins)

    matrix, log = isoboost.DMatrix(**CASES["logistic"].arguments()), {}

    model = isoboost.train(
        CASES["logistic"].params,
        matrix,
        2,
        obj=logistic if custom else None,
        custom_metric=lambda predictions, _: ("first", predictions[0]),
        evals=[(matrix, "train")],
        evals_result=log,
        verbose_eval=False,
    )

    assert log["train"]["first"][-1] == model.predict(matrix, output_margin=custom)[0]


def test_an_objective_class_is_told_the_round():
    class Counting(TreeObjective):
        def __call__(self, iteration, y_pred, dtrain):
            rounds.append(iteration)
            return squared(y_pred, dtrain)

    class Reduced(Counting):
        def split_grad(self, iteration, grad, hess):
            return grad, hess

    rounds = []
    expected, matrix, params = built_in("squared")

    model = isoboost.train(params, matrix, 3, obj=OnDevice(Counting(), like=np.zeros(1)))

    assert issubclass(TreeObjective, Objective)
    assert (rounds, trees_of(model)) == ([0, 1, 2], trees_of(expected))
    with pytest.raises(XGBoostError, match=r"split_grad.*not implemented"):
        isoboost.train(params, matrix, 1, obj=Reduced())


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_margins_and_gradients_may_stay_on_the_gpu(library, place):
    module = pytest.importorskip(library)
    _, matrix, params = built_in("squared_targets")
    labels = module.asarray(
        matrix.get_label(), **({"device": "cuda"} if library == "torch" else {})
    )

    def on_gpu(margins, _):
        assert (type(margins), margins.device) == (type(labels), labels.device)
        return margins - labels, module.ones_like(margins)

    metric = OnDevice(lambda margins, _: ("worst", float(abs(margins - labels).max())), labels)
    model = isoboost.train({**params, "device": place}, matrix, 3, obj=OnDevice(on_gpu, labels))

    assert_same_model(model, isoboost.train(params, matrix, 3, obj=squared))
    worst = float(model.eval_set([(matrix, "train")], feval=metric).split(":")[-1])
    assert_allclose(worst, np.abs(model.predict(matrix) - matrix.get_label()).max(), rtol=1e-12)


def with_entry(value):
    values = np.ones((600, 3))
    values[17, 2] = value
    return values


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grad": with_entry(np.nan), "hess": with_entry(1)}, r"grad\[17, 2\] is nan"),
        ({"grad": with_entry(1), "hess": with_entry(1e39)}, r"hess\[17, 2\] is inf"),
        ({"grad": with_entry(1), "hess": np.ones(600)}, r"hess has shape \(600, 1\).*\(600, 3\)"),
        ({"grad": with_entry(1).T, "hess": with_entry(1)}, r"grad has shape \(3, 600\)"),
        ({"grad": with_entry(1)}, "both grad and hess"),
        ({"grad": with_entry(1), "hess": with_entry(1), "fobj": squared}, "fobj alone"),
        ({"fobj": lambda margins, _: margins}, r"\(grad, hess\) pair"),
        ({"fobj": "squared"}, "fobj is of type str"),
    ],
)
def test_bad_gradients_are_refused_and_nothing_is_lost(device, arguments, message):
    _, matrix, params = built_in("squared_targets", device)
    model = isoboost.train(params, matrix, 1, obj=squared)
    before = saved(model)

    with pytest.raises(XGBoostError, match=message):
        model.boost(matrix, 1, **arguments)

    assert saved(model) == before
    model.update(matrix, 1, squared)
    assert_same_model(model, isoboost.train(params, matrix, 2, obj=squared))
