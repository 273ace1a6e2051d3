"""A booster's configuration, and the global one."""

import json
import pickle
import subprocess
import sys
import threading

import pytest

import isoboost
import locations
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import assert_same_model, sample, saved

FIXTURES = locations.FIXTURES / "xgboost"
PARAMS = {
    "objective": "multi:softprob",
    "num_class": 3,
    "learning_rate": 0.1,
    "max_depth": 3,
    "max_bin": 17,
    "base_score": 0.25,
    "seed": 2**40 + 1,
    "eval_metric": ["merror", "auc"],
    "metric_ties": "input",
}


def flat(node, path=""):
    if isinstance(node, list):
        node = dict(enumerate(node))
    if not isinstance(node, dict):
        return {path: node}
    return {k: v for key, item in node.items() for k, v in flat(item, f"{path}/{key}").items()}


def tree_params(model):
    return json.loads(model.save_config())["learner"]["gradient_booster"]["tree_train_param"]


def test_a_configuration_restores_every_parameter():
    data = sample("multiclass", 300)
    trained = data.train(2, **PARAMS)
    fresh = isoboost.Booster({"eval_metric": "mae", "gamma": 5})

    fresh.load_config(trained.save_config())
    for round_ in range(2):
        fresh.update(data.matrix(), round_)

    assert_same_model(fresh, trained)
    assert fresh.save_config() == trained.save_config()
    assert fresh.eval(data.matrix()) == trained.eval(data.matrix())
    assert pickle.loads(pickle.dumps(fresh)).save_config() == trained.save_config()


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "count:poisson"},
        {"objective": "count:poisson", "max_delta_step": 0},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]},
        {"objective": "rank:ndcg", "lambdarank_pair_method": "mean"},
        {"objective": "rank:ndcg", "relevance_threshold": 1.5, "skip_without_positives": True},
        {"monotone_constraints": [1, 0, 0, 0, -1], "interaction_constraints": [[0, 1], [2, 4]]},
        {"num_parallel_tree": 2, "subsample": 0.5, "one_drop": True, "boost_from_average": False},
    ],
    ids=str,
)
def test_a_configuration_trains_the_same_model(params):
    data = sample("multiclass", 200, weighted=False)
    trained = isoboost.train(params, data.matrix(), 2)
    fresh = isoboost.Booster()

    fresh.load_config(trained.save_config())

    assert_same_model(isoboost.train({}, data.matrix(), 2, xgb_model=fresh), trained)


def test_defaults_stay_defaults_and_the_model_stays_whole():
    data = sample(rows=300)
    model = data.train(1)
    before = saved(model)

    model.load_config(isoboost.Booster({"base_score": 7}).save_config())

    assert saved(model) == before
    assert model.__getstate__()["params"] == [["objective", "reg:squarederror"]]
    with pytest.raises(XGBoostError, match="splits inside"):  # but no max_bin is in its way
        model.update(data.matrix(isoboost.QuantileDMatrix, max_bin=16), 1)


@pytest.mark.parametrize("name", ["eta", "learning_rate"])
def test_an_edit_under_either_name_counts(name):
    model = isoboost.Booster()
    config = json.loads(model.save_config())
    config["learner"]["gradient_booster"]["tree_train_param"][name] = "0.5"

    model.load_config(json.dumps(config))

    assert (tree_params(model)["eta"], tree_params(model)["learning_rate"]) == ("0.5", "0.5")


def test_a_bad_configuration_changes_nothing():
    model = isoboost.Booster({"eval_metric": "mae"})
    before = model.save_config()
    changed = before.replace('"gamma":"0"', '"gamma":"2"')
    for bad, message in [
        (changed.replace('"max_depth":"6"', '"max_depth":"-1"'), "max_depth"),
        (changed.replace('"max_depth":"6"', '"max_depth":3'), "must be a string"),
        (changed.replace('"mae"', '"none"'), "none"),
        (changed[:-1], "truncated"),
        ("{}", "learner"),
        ("", "empty"),
    ]:
        with pytest.raises(XGBoostError, match=message):
            model.load_config(bad)
        assert model.save_config() == before


def test_the_layout_and_values_are_xgboosts():
    xgboost = import_xgboost()
    data = sample("multiclass", 300)
    params = {**PARAMS, "metric_ties": None, "base_score": [0.25, 0, 1], "max_cat_to_onehot": 7}
    theirs = xgboost.train(params, xgboost.DMatrix(data.x, data.y), 2)
    ours = data.train(2, **params)
    expected, actual = (
        flat(json.loads(model.save_config())["learner"]) for model in (theirs, ours)
    )

    differing = {key.split("/")[-1] for key in expected if expected[key] != actual.get(key)}

    assert differing <= {"rng_state", "sparse_threshold", "max_cached_hist_node", "cache_opt"}
    if xgboost.__version__ == "3.5.0":  # XGBoost ignores another version's configuration
        theirs.load_config(isoboost.Booster({**params, "max_depth": 9}).save_config())
        assert tree_params(theirs)["max_depth"] == "9"


@pytest.mark.parametrize(("params", "intercept"), [({}, 2), ({"base_score": 7}, 7)])
def test_xgboosts_configuration_says_whether_to_estimate_the_intercept(params, intercept):
    ours = isoboost.Booster()

    ours.load_config(import_xgboost(needs_3_5=True).Booster(params).save_config())

    ours.set_param("eta", 0)
    ours.update(isoboost.DMatrix([[0], [1]], [1, 3]), 0)
    assert ours.inplace_predict([[0]]).tolist() == [intercept]


def test_xgboosts_pickled_state_loads():
    xgboost = import_xgboost()
    data = sample(rows=300)
    theirs = xgboost.train({"max_depth": 2}, xgboost.DMatrix(data.x, data.y), 2)
    ours = isoboost.Booster.__new__(isoboost.Booster)

    ours.__setstate__(theirs.__getstate__())

    assert tree_params(ours)["max_depth"] == "2"
    assert ours.inplace_predict(data.x) == pytest.approx(theirs.inplace_predict(data.x), abs=1e-6)


def test_global_settings_are_checked_and_restored():
    before = isoboost.get_config()
    assert before == {"nthread": 0, "use_cuda_async_pool": False, "use_rmm": False, "verbosity": 1}
    for bad in ({"verbosity": 4}, {"silent": 1}, {"use_rmm": "maybe"}, {"nthread": 1.5}):
        with pytest.raises(XGBoostError, match=next(iter(bad))):
            isoboost.set_config(use_cuda_async_pool=True, **bad)
    seen = []

    @isoboost.config_context(verbosity="2", nthread=None)
    def fail():
        isoboost.set_config(use_rmm=1)
        other = threading.Thread(target=lambda: seen.append(isoboost.get_config()))
        other.start()
        other.join()
        seen.append(isoboost.get_config())
        raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert seen == [before, {**before, "verbosity": 2, "use_rmm": True}]
    assert isoboost.get_config() == before


def test_global_verbosity_0_silences_warnings(recwarn):
    with isoboost.config_context(verbosity=0):
        isoboost.Booster({"silent": 1})
    assert not recwarn
    isoboost.Booster({"silent": 1})
    assert len(recwarn) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_global_nthread_is_the_default_thread_count(child_environment):
    program = """if True:
        import os, numpy, isoboost
        x = numpy.arange(400_000.0).reshape(-1, 8)
        start = len(os.listdir("/proc/self/task"))
        for threads in (1, 3):
            isoboost.set_config(nthread=threads)
            isoboost.train({"max_depth": 1}, isoboost.DMatrix(x, x[:, 0]), 1)
            print(len(os.listdir("/proc/self/task")) - start)
    """
    output = subprocess.check_output([sys.executable, "-c", program], env=child_environment)
    assert output.split() == [b"0", b"2"]
