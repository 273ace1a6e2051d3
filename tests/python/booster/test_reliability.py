"""Faults that give no error: stale caches, lost interrupts, leaks, forks and locales."""

import _thread
import contextlib
import ctypes
import functools
import gc
import locale
import operator
import os
import pickle
import shutil
import signal
import subprocess
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import isoboost
import isoboost._input.arrow_c_data
from isoboost.callback import LearningRateScheduler, TrainingCallback
from samples import assert_same_model, integers, judged, sample, saved

DATA = sample(rows=300)
RANKED = judged("rank:ndcg", rows=300, queries=10)
RANKING = {"objective": "rank:ndcg", "eval_metric": ["ndcg@5", "rmse", "auc"], "max_depth": 2}

MATRIX_CHANGES = {
    "label": RANKED["label"][::-1],
    "weight": RANKED["weight"][::-1],
    "base_margin": DATA.y,
    "qid": integers(9, 300, 10),
    "feature_weights": [0, 0, 1, 1, 1],
}
PARAMETER_CHANGES = {
    "objective": "reg:squarederror",
    "base_score": 2,
    "eval_metric": ["ndcg@2", "mae"],
    "ndcg_exp_gain": False,
    "metric_ties": "input",
    "lambdarank_num_pair_per_sample": 2,
    "lambdarank_pair_method": "mean",
    "max_bin": 3,
    "max_depth": 4,
}


def observe(model, matrix):
    """All that could come from a cache, before and after one more round."""
    seen = [model.eval(matrix), model.predict(matrix).tolist()]
    model.update(matrix, 0)
    return [*seen, model.eval(matrix), model.predict(matrix).tolist(), saved(model)]


def warmed_up(device, kind=isoboost.DMatrix):
    model, matrix = isoboost.Booster({**RANKING, "device": device}), kind(**RANKED)
    model.update(matrix, 0)
    observe(model, matrix)
    return model, matrix


def cold(model):
    copy = pickle.loads(pickle.dumps(model))
    copy.set_param("device", "cpu")
    return copy


@pytest.mark.parametrize("kind", [isoboost.DMatrix, isoboost.QuantileDMatrix])
@pytest.mark.parametrize("field", MATRIX_CHANGES)
def test_no_cache_outlives_a_change_to_the_matrix(device, kind, field):
    model, matrix = warmed_up(device, kind)
    if field == "feature_weights":
        model.set_param("colsample_bytree", 0.4)
    unchanged = observe(cold(model), kind(**RANKED))
    expected = observe(cold(model), kind(**{**RANKED, field: MATRIX_CHANGES[field]}))

    matrix.set_info(**{field: MATRIX_CHANGES[field]})

    assert observe(model, matrix) == expected != unchanged


@pytest.mark.parametrize("name", PARAMETER_CHANGES)
def test_no_cache_outlives_a_change_of_parameter(device, name):
    model, matrix = warmed_up(device)
    unchanged = observe(cold(model), isoboost.DMatrix(**RANKED))

    model.set_param(name, PARAMETER_CHANGES[name])

    expected = observe(cold(model), isoboost.DMatrix(**RANKED))
    assert observe(model, matrix) == expected != unchanged


def test_no_cache_outlives_a_model_of_the_same_size(device):
    model, matrix = warmed_up(device)
    model.predict(matrix, pred_contribs=True)
    other = isoboost.train({**RANKING, "eta": 1}, isoboost.DMatrix(**RANKED), 2)

    model.load_model(other.save_raw())

    parts = [one.predict(matrix, pred_contribs=True) for one in (model, other)]
    np.testing.assert_allclose(*parts, atol=1e-5)
    other.set_param("eta", 0.3)
    assert observe(model, matrix) == observe(other, isoboost.DMatrix(**RANKED))


def test_a_new_matrix_is_not_taken_for_a_dead_one_at_its_address(device):
    model = DATA.train(2, device=device)
    reference = cold(model)

    for shift in range(8):
        score = model.eval(isoboost.DMatrix(DATA.x + shift, DATA.y)).rpartition(":")[2]

        errors = reference.inplace_predict(DATA.x + shift) - DATA.y
        assert float(score) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)


def test_an_estimator_follows_its_booster():
    pytest.importorskip("sklearn")
    classes = sample("multiclass", rows=300).y
    model = isoboost.XGBClassifier(n_estimators=1).fit(DATA.x, classes > 0)
    other = isoboost.XGBClassifier(n_estimators=2).fit(DATA.x[:, :3], classes + 5)
    model.predict(DATA.x), model.feature_importances_

    model.get_booster().load_model(other.get_booster().save_raw())

    assert_array_equal(model.predict(DATA.x[:, :3]), other.predict(DATA.x[:, :3]))
    assert_array_equal(model.feature_importances_, other.feature_importances_)


# Ctrl-C


@pytest.fixture
def ctrl_c():
    """Python's own handler, which a process that was started in the background lacks."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda *_: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("run", [isoboost.train, isoboost.cv])
@pytest.mark.parametrize("place", ["obj", "custom_metric", "callbacks"])
def test_ctrl_c_in_a_function_of_the_users_ends_training(ctrl_c, run, place):
    matrix = DATA.matrix()
    options = {place: [LearningRateScheduler(ctrl_c)] if place == "callbacks" else ctrl_c}
    if run is isoboost.train:
        options["evals"] = [(matrix, "all")]

    with pytest.raises(KeyboardInterrupt):
        run({}, matrix, 3, verbose_eval=False, **options)

    assert_same_model(isoboost.train({}, matrix, 2), DATA.train(2))


def back_to_back(*functions):
    """Calls them from C, so that Python cannot handle a signal in between."""
    list(map(operator.methodcaller("__call__"), functions))


def test_ctrl_c_during_a_round_ends_training_with_that_round(device, ctrl_c, monkeypatch):
    functions, models = isoboost._base.library._functions, []
    update = functions["booster_update"]

    class Witness(TrainingCallback):
        def before_iteration(self, model, epoch, evals_log):
            if epoch == 2:
                models.append(model)
                monkeypatch.setitem(functions, "booster_update", interrupted)

    def interrupted(*arguments):
        back_to_back(_thread.interrupt_main, functools.partial(update, *arguments))

    with pytest.raises(KeyboardInterrupt):
        isoboost.train({"device": device}, DATA.matrix(), 100, callbacks=[Witness()])

    monkeypatch.undo()
    assert_same_model(models[0], DATA.train(3))


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_a_long_call(ctrl_c, monkeypatch, threads):
    """Left alone, the call would take minutes and end with no error."""
    data = sample(rows=20_000)
    model = data.train(10, max_depth=8, nthread=threads)
    functions, statuses = isoboost._base.library._functions, []
    explain = functions["booster_explain"]

    def interrupted(*arguments):
        steps = _thread.interrupt_main, functools.partial(explain, *arguments)
        statuses.extend(map(operator.methodcaller("__call__"), steps))
        return statuses[-1]

    monkeypatch.setitem(functions, "booster_explain", interrupted)
    with pytest.raises(KeyboardInterrupt):
        isoboost.interpret.shap_values(model, data.x, X_background=data.x)

    assert statuses[-1] == isoboost._base.library.INTERRUPTED
    assert_array_equal(model.inplace_predict(data.x), cold(model).inplace_predict(data.x))


@pytest.mark.parametrize("make", [DATA.matrix, DATA.train], ids=["matrix", "booster"])
def test_ctrl_c_while_memory_is_freed_is_not_lost(ctrl_c, make):
    holder = [make()]
    handle = weakref.ref(holder[0]._handle)

    with pytest.raises(KeyboardInterrupt):
        back_to_back(_thread.interrupt_main, holder.clear)

    assert handle() is None


def test_ctrl_c_while_an_arrow_stream_is_released_is_not_lost(ctrl_c):
    arrow = pytest.importorskip("pyarrow")
    before = arrow.total_allocated_bytes()
    holder = [isoboost._input.arrow_c_data.read_arrow("data", arrow.table({"a": [0.5] * 999}))]
    assert arrow.total_allocated_bytes() > before

    with pytest.raises(KeyboardInterrupt):
        back_to_back(_thread.interrupt_main, holder.clear)

    assert arrow.total_allocated_bytes() == before


def test_ctrl_c_while_a_worker_waits_for_another_is_no_mere_error(ctrl_c):
    matrix = DATA.matrix()

    with isoboost.collective.CommunicatorContext(rank=0, world_size=2, exchange=ctrl_c):
        model = isoboost.Booster()
        with pytest.raises(KeyboardInterrupt):
            model.update(matrix, 0)


# Leaks


def busy_day(x, y, device):
    """Fits that succeed, fail and are given up, and the uses of their models."""
    params = {"device": device, "max_depth": 2, "nthread": 1}
    matrix = isoboost.DMatrix(x, y)
    evaluation = {"evals": [(matrix, "all")], "verbose_eval": False, "early_stopping_rounds": 1}
    model = isoboost.train(params, matrix, 2, **evaluation)
    pickle.loads(pickle.dumps(model))[:1].inplace_predict(x)
    isoboost.cv(params, matrix, 1, nfold=2, as_pandas=False)
    with contextlib.suppress(ValueError):
        isoboost.train({**params, "objective": "binary:logistic"}, matrix)
    with contextlib.suppress(ZeroDivisionError):
        isoboost.train(params, matrix, custom_metric=lambda *_: 1 / 0, **evaluation)
    estimator = isoboost.XGBClassifier(n_estimators=2, validation_fraction=0.2, **params)
    estimator.fit(x, y > 0, verbose=False).predict_proba(x)


def growth(gauge, work):
    """The bytes that four more runs leave in use, with no help from the garbage collector."""
    work()
    gc.collect()
    gc.disable()
    try:
        work()
        before = gauge()
        for _ in range(4):
            work()
        return gauge() - before
    finally:
        gc.enable()


@pytest.mark.skipif(os.name != "posix", reason="the C library has no mallinfo2")
@pytest.mark.unsanitized  # the gauge would count the sanitizer's memory
def test_repeated_fits_leak_no_host_memory(device):
    pytest.importorskip("sklearn")
    statistics = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if statistics is None:
        pytest.skip("the C library has no mallinfo2")

    class Statistics(ctypes.Structure):
        _fields_ = (("counts", ctypes.c_size_t * 10),)

    def in_use():
        counts = statistics().counts
        return counts[4] + counts[7]  # mapped, and on the heap

    statistics.restype = Statistics
    data = sample(rows=20_000, features=2)
    before, matrix = in_use(), data.matrix()
    if in_use() - before < data.x.nbytes:
        pytest.skip("another allocator is in use")
    del matrix

    # A leak of one byte a row in each run would be 80,000.
    assert growth(in_use, lambda: busy_day(data.x, data.y, device)) < 60_000


@pytest.mark.gpu
@pytest.mark.unsanitized  # the gauge would count the sanitizer's memory
def test_repeated_fits_leak_no_device_memory():
    cupy = pytest.importorskip("cupy")
    pytest.importorskip("sklearn")
    data = sample(rows=2**21, features=2)
    x, y = cupy.asarray(data.x), cupy.asarray(data.y)
    # This keeps the GPU's pool alive, as a program's earlier model would.
    earlier = isoboost.DMatrix(x[:9])

    def in_use():
        cupy.cuda.Device().synchronize()
        cupy.get_default_memory_pool().free_all_blocks()
        free, total = cupy.cuda.runtime.memGetInfo()
        return total - free

    def work():
        for _ in range(3):
            busy_day(x, y, "cuda")

    # A leak of one float a row in each run would be 96 MiB. The pool grows by 32 MiB at a time.
    # Other processes on the GPU move the gauge too, but only a leak raises it every time.
    assert any(abs(growth(in_use, work)) <= 64 * 2**20 for _ in range(20))
    assert earlier.num_row() == 9


# Forks and locales


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_goes_on_with_the_parents_booster_and_matrix():
    data = sample(rows=40_000, features=2)
    model, matrix = isoboost.Booster({"nthread": 2, "max_depth": 2}), data.matrix(nthread=2)
    model.update(matrix, 0)
    expected = observe(model.copy(), matrix)

    if (child := os.fork()) == 0:
        try:
            signal.alarm(60)
            os._exit(observe(model, matrix) != expected)
        finally:
            os._exit(2)

    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
    assert observe(model, matrix) == expected


@pytest.fixture
def decimal_commas(tmp_path, monkeypatch):
    """Gives a function that switches to a locale in which 1234.5 is written 1.234,5."""
    if shutil.which("localedef") is None:
        pytest.skip("there is no localedef")
    rules = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    (tmp_path / "rules").write_text(rules)
    command = ["localedef", "-c", "-i", tmp_path / "rules", tmp_path / "commas"]
    subprocess.run(command, capture_output=True, check=False)  # it warns of the absent categories
    if not (tmp_path / "commas" / "LC_NUMERIC").exists():
        pytest.skip("localedef has no character maps")
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_NUMERIC)
    yield lambda: locale.setlocale(locale.LC_NUMERIC, "commas")
    monkeypatch.undo()
    locale.setlocale(locale.LC_NUMERIC, before)


def test_no_text_depends_on_the_locale(decimal_commas, capsys):
    def texts():
        matrix = isoboost.DMatrix(DATA.x * 5000, DATA.y * 5000)
        params = {"eta": 0.25, "base_score": 1234.5, "eval_metric": ["rmse", "mphe"], "seed": 1000}
        model = isoboost.train(params, matrix, 2, evals=[(matrix, "a")], early_stopping_rounds=9)
        with pytest.raises(ValueError, match="eta") as refusal:
            model.set_param("eta", -1234.5)
        return [
            saved(isoboost.Booster(model_file=saved(model))),
            model.save_config(),
            model.best_score,
            *(model.get_dump(with_stats=True, dump_format=f) for f in ("text", "json", "dot")),
            str(refusal.value),
            capsys.readouterr().out,
        ]

    expected = texts()

    decimal_commas()

    assert f"{1234.5:n}" == "1.234,5"
    assert texts() == expected
