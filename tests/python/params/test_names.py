"""Names that are unknown, retired, given twice or unused, and constraints that cannot hold."""

import json
import warnings

import pytest

import isoboost
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import assert_same_model, sample

DATA = sample(rows=200)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("monotone_constraint", "Did you mean 'monotone_constraints'"),
        ("max_dept", "Did you mean 'max_depth'"),
        ("n_estimator", "Did you mean 'n_estimators'"),
        ("num_leaves", "'max_leaves'"),
        ("min_child_samples", "'min_child_weight'"),
        ("l2_leaf_reg", "'lambda'"),
        ("n_estimators", "num_boost_round"),
        ("missing", "argument missing"),
        ("favourite_colour", "validate_parameters=0"),
    ],
)
def test_an_unknown_name_is_refused_with_advice(name, advice):
    for run in (isoboost.train, isoboost.cv):
        with pytest.raises(XGBoostError, match=f"'{name}' is unknown.*{advice}"):
            run({name: 7}, DATA.matrix(), 1)

    assert_same_model(DATA.train(1, validate_parameters=False, **{name: 7}), DATA.train(1))


@pytest.mark.parametrize("name", ["silent", "predictor", "use_label_encoder", "sketch_eps"])
def test_a_retired_name_only_warns(name):
    with pytest.warns(UserWarning, match=f"'{name}' has no effect"):
        assert_same_model(DATA.train(1, **{name: 1}), DATA.train(1))


def test_params_may_repeat_the_arguments():
    params = {"n_estimators": 2, "early_stopping_rounds": 5, "maximize": False}
    options = {"early_stopping_rounds": 5, "maximize": False, "verbose_eval": False}

    model = isoboost.train(params, DATA.matrix(), 2, evals=[(DATA.matrix(), "all")], **options)
    table = isoboost.cv(params, DATA.matrix(), 2, as_pandas=False, **options)

    assert model.num_boosted_rounds() == len(table["test-rmse-mean"]) == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("objective", ["reg:squarederror", "rank:ndcg", "survival:aft"])
def test_every_name_in_xgboosts_configuration_is_taken(objective):
    def names(node):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from names(value) if isinstance(value, (dict, list)) else [key]

    xgboost = import_xgboost()
    bounds = {"label_lower_bound": [1, 2], "label_upper_bound": [1, 2]}
    theirs = xgboost.train({"objective": objective}, xgboost.DMatrix([[0], [1]], [0, 1], **bounds))
    found = set(names(json.loads(theirs.save_config())["learner"])) - {"name", "specified_updater"}

    unknown = []
    for name in found:
        try:
            isoboost.Booster({name: 1})
        except XGBoostError as error:
            unknown += [name] if f"'{name}' is unknown" in str(error) else []
    assert len(found) > 40
    assert not unknown


@pytest.mark.parametrize(
    ("main", "alias"),
    [
        ("eta", "learning_rate"),
        ("lambda", "reg_lambda"),
        ("alpha", "reg_alpha"),
        ("gamma", "min_split_loss"),
        ("seed", "random_state"),
    ],
)
def test_two_names_of_a_parameter_must_agree(main, alias):
    with pytest.raises(XGBoostError, match=f"'{main}' is '1' and '{alias}' is '2'"):
        DATA.train(1, **{alias: 2, main: 1})

    assert_same_model(DATA.train(1, **{alias: "1", main: 1}), DATA.train(1, **{main: 1}))


def test_the_two_names_for_threads_may_differ():
    assert_same_model(DATA.train(1, nthread=1, n_jobs=-1), DATA.train(1))


@pytest.mark.parametrize(
    "params",
    [
        {"huber_slope": 3},
        {"quantile_alpha": 0.9},
        {"tweedie_variance_power": 1.2},
        {"aft_loss_distribution": "logistic"},
        {"lambdarank_pair_method": "mean"},
        {"scale_pos_weight": 2},
    ],
    ids=lambda params: next(iter(params)),
)
@pytest.mark.parametrize("earlier", [0, 1])
def test_a_parameter_that_the_objective_does_not_use_warns_once(params, earlier):
    start = DATA.train(earlier) if earlier else None

    with pytest.warns(UserWarning, match=f"'{next(iter(params))}' is not used by") as caught:
        isoboost.train(params, DATA.matrix(), 3, xgb_model=start)

    assert len(caught) == 1


def test_a_parameter_that_the_objective_or_a_metric_uses_does_not_warn():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        DATA.train(1, objective="reg:pseudohubererror", huber_slope=3)
        DATA.train(1, eval_metric="quantile", quantile_alpha=0.9)
        DATA.train(1, scale_pos_weight=1)

    assert not caught


def test_classes_cannot_be_monotone():
    data = sample("multiclass", rows=200)

    with pytest.raises(XGBoostError, match="monotone_constraints cannot hold"):
        data.train(1, monotone_constraints=[1])

    assert_same_model(data.train(1, monotone_constraints=[0, 0]), data.train(1))


def test_a_model_to_continue_must_keep_the_monotone_constraints(device):
    data = sample(rows=500, categories=[5])
    params = {"monotone_constraints": [1, -1, 1, 0, -1], "device": device}

    more = isoboost.train(params, data.matrix(), 2, xgb_model=data.train(6, **params))

    assert_same_model(more, data.train(8, **params))
    with pytest.raises(XGBoostError, match="tree 0 of the model to continue breaks"):
        isoboost.train(params, data.matrix(), 2, xgb_model=data.train(2))
