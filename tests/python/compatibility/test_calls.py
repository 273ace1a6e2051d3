"""Callbacks, positional arguments and exceptions that XGBoost's programs rely on."""

import pickle
from types import SimpleNamespace

import pytest
from sklearn.base import clone

import isoboost
from packages import import_xgboost
from samples import sample

DATA = sample(rows=100)


def test_any_object_with_a_callbacks_method_is_a_callback():
    stopper = SimpleNamespace(after_iteration=lambda model, epoch, log: epoch == 2)

    assert isoboost.train({}, DATA.matrix(), 9, callbacks=[stopper]).num_boosted_rounds() == 3
    assert len(isoboost.cv({}, DATA.matrix(), 9, callbacks=[stopper])["test-rmse-mean"]) == 3
    with pytest.raises(TypeError, match=r"callbacks\[0\] is of type type"):
        isoboost.train({}, DATA.matrix(), callbacks=[isoboost.callback.EarlyStopping])


def test_xgboosts_own_callback_stops_where_ours_does():
    def best(library):
        stopper = library.callback.EarlyStopping(rounds=2, save_best=True)
        model = isoboost.XGBRegressor(callbacks=[stopper], learning_rate=1, n_jobs=1)
        model.fit(DATA.x[:50], DATA.y[:50], eval_set=[(DATA.x[50:], DATA.y[50:])], verbose=False)
        return model.best_iteration, model.get_booster().num_boosted_rounds()

    assert best(import_xgboost()) == best(isoboost) < (50, 50)


def test_xgboosts_own_callback_saves_our_booster(tmp_path):
    saver = import_xgboost().callback.TrainingCheckPoint(tmp_path, as_pickle=True, interval=1)

    model = isoboost.train({}, DATA.matrix(), 2, callbacks=[saver])

    saved = pickle.loads((tmp_path / "model_1.pkl").read_bytes())
    assert saved.__class__ is model.__class__ is isoboost.Booster
    assert saved.save_raw() == model.save_raw()


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("XGBRegressor", "objective", "reg:gamma"),
        ("XGBClassifier", "objective", "binary:hinge"),
        ("XGBRanker", "objective", "rank:map"),
        ("XGBRFRegressor", "learning_rate", 0.5),
        ("XGBRFClassifier", "learning_rate", 0.5),
        ("XGBModel", "max_depth", 2),
    ],
)
def test_an_estimator_takes_its_first_argument_by_position(kind, name, value):
    with pytest.warns(FutureWarning, match=f"Pass {name} by keyword"):
        model = getattr(isoboost, kind)(value, max_bin=7)

    assert (
        clone(model).get_params()
        == getattr(isoboost, kind)(**{name: value}, max_bin=7).get_params()
    )


def train(xgb, rounds=1, **options):
    matrix = xgb.DMatrix(DATA.x, DATA.y)
    return xgb.train({}, matrix, rounds, evals=[(matrix, "a")], verbose_eval=False, **options)


def fit(model):
    return model.fit(DATA.x, DATA.y)


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (TypeError, lambda xgb: train(xgb)["a"]),
        (TypeError, lambda xgb: train(xgb, 1.5)),
        (TypeError, lambda xgb: train(xgb, early_stopping_rounds="a")),
        (TypeError, lambda xgb: train(xgb, obj=lambda *_: None)),
        (TypeError, lambda xgb: train(xgb, custom_metric=lambda *_: 1.0)),
        (TypeError, lambda xgb: train(xgb).inplace_predict(DATA.x, iteration_range=1)),
        (TypeError, lambda xgb: xgb.DMatrix(DATA.x, missing=[1])),
        (TypeError, lambda xgb: xgb.DMatrix(DATA.x, feature_types=[1] * 5)),
        (TypeError, lambda xgb: fit(xgb.XGBRegressor(eval_metric=3))),
        (NotImplementedError, lambda xgb: fit(xgb.XGBRFRegressor(early_stopping_rounds=1))),
    ],
)
def test_an_error_has_xgboosts_type_as_well_as_ours(kind, call):
    with pytest.raises(kind):
        call(import_xgboost())
    with pytest.raises(kind) as caught:
        call(isoboost)

    assert isinstance(pickle.loads(pickle.dumps(caught.value)), isoboost.core.XGBoostError)


def test_what_the_core_lacks_is_a_not_implemented_error():
    with pytest.raises(NotImplementedError, match="not implemented"):
        isoboost.Booster(model_file=bytearray(b"binf"))
