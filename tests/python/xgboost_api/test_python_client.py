"""A program gives the same results with XGBoost's Python package on our library as with ours."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import isoboost
from packages import import_xgboost, on
from swapped_xgboost import swapped_xgboost

pd = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")
datasets = pytest.importorskip("sklearn.datasets")

WINE, KIND = datasets.load_wine(return_X_y=True)
ROWS = len(KIND)
rng = np.random.default_rng(0)
X = np.where(rng.random(WINE.shape) < 0.1, np.nan, WINE)[:, 1:].astype(np.float32)
Y = WINE[:, 0]
WEIGHT = rng.random(ROWS) + 0.5
QID = np.arange(ROWS) // 10
CSR = sparse.csr_matrix(np.nan_to_num(X) * (rng.random(X.shape) < 0.2))
FRAME = pd.DataFrame(
    {
        "acid": X[:, 0],
        "proline": WINE[:, 12].astype(np.int64),
        "stamp": 1.7e9 + np.argsort(np.argsort(Y)) / 4,  # which float32 would merge
        "dark": WINE[:, 9] > 5,
        "ash": pd.array(np.where(X[:, 3] > 90, X[:, 3], None), "Float64"),
        "grape": pd.Series(np.array(["c", "a", "b"])[KIND], dtype="category").mask(X[:, 1] > 2.6),
        "hue": pd.Categorical((WINE[:, 10] * 5).astype(np.int32) * 100 - 300),
    }
)
CLASSES = {"objective": "multi:softprob", "num_class": 3}


@pytest.fixture
def xgb():
    return swapped_xgboost()


def plain(result):
    """A form in which equal results compare equal, to the bit."""
    if hasattr(result, "get_booster"):
        result = result.get_booster()
    if hasattr(result, "save_raw"):
        return bytes(result.save_raw())
    if hasattr(result, "__cuda_array_interface__"):
        return "on a GPU", plain(result.get())
    if isinstance(result, np.ndarray):
        return result.shape, result.dtype.name, result.tobytes()
    return list(map(plain, result)) if isinstance(result, (list, tuple)) else result


@pytest.fixture
def agree(xgb):
    """Runs program(package) with both packages."""

    def compare(program):
        assert plain(program(xgb)) == plain(program(isoboost))

    return compare


def need_3_5(xgb, fault):
    if not xgb.is_3_5:
        pytest.skip(f"before 3.5, XGBoost's package {fault}")


def matrix(lib, data, label=Y, kind="DMatrix", **fields):
    return getattr(lib, kind)(data, label, enable_categorical=True, **fields)


def batches(lib, data, cuts, cache_prefix=None, **fields):
    class Batches(lib.DataIter):
        def reset(self):
            self.parts = map(slice, [0, *cuts], [*cuts, ROWS])

        def next(self, input_data):
            part = next(self.parts, None)
            if part is not None:
                input_data(data=data[part], **{name: v[part] for name, v in fields.items()})
            return part is not None

    return Batches(cache_prefix)


def arrow_table():
    table = pytest.importorskip("pyarrow").Table.from_pandas(FRAME.drop(columns="hue"))
    assert table["ash"].null_count > 0 < table["grape"].null_count
    return table


TABLES = {
    "float32": lambda: X,
    "float64": lambda: WINE[:, 1:],
    "by column": lambda: np.asfortranarray(X),
    "reversed": lambda: X[:, ::-2],
    "uint8": lambda: WINE[:, 1:6].astype(np.uint8),
    "list": lambda: WINE[:, 1:].tolist(),
    "csr": lambda: CSR,
    "csc": CSR.tocsc,
    "coo": CSR.tocoo,
    "pandas": lambda: FRAME,
    "arrow": arrow_table,
}


def test_the_package_runs_on_our_library(xgb):
    assert xgb.build_info()["isoboost"] == isoboost.__version__


@pytest.mark.parametrize("kind", ["DMatrix", "QuantileDMatrix"])
@pytest.mark.parametrize("table", TABLES)
def test_each_kind_of_table(xgb, agree, device, table, kind):
    if table == "arrow":
        need_3_5(xgb, "refuses Arrow dictionaries that have a validity buffer")

    def program(lib):
        data = TABLES[table]()
        if table in ("csc", "coo") and kind != "DMatrix":
            data = data.tocsr()  # XGBoost's proxies take no other
        train = matrix(lib, data, kind=kind, weight=WEIGHT)
        model = lib.train({"device": device}, train, 3)
        if table in ("csc", "coo"):
            data = data.tocsr()
        facts = train.num_row(), train.num_col(), train.num_nonmissing(), train.feature_types
        return model, model.predict(train), model.inplace_predict(data), facts

    agree(program)


@pytest.mark.parametrize("kind", ["DMatrix", "QuantileDMatrix"])
@pytest.mark.parametrize("step", [1, -2])
def test_arrays_in_the_memory_of_the_device(agree, device, kind, step):
    def program(lib):
        x, y, margin = on(device, X)[:, ::step], on(device, WINE)[:, 0], on(device, WEIGHT)
        train = matrix(lib, x, y, kind, weight=margin, base_margin=margin)
        model = lib.train({"device": device}, train, 3)
        model.boost(train, 3, grad=y - 13, hess=margin)
        whole = model.inplace_predict(x, base_margin=margin)
        few = model.inplace_predict(x[:5], base_margin=margin[:5], strict_shape=True)
        return model, whole, few, train.get_label()

    agree(program)


@pytest.mark.parametrize("cuts", [[], [1, 90]])
@pytest.mark.parametrize("kind", ["DMatrix", "QuantileDMatrix", "ExtMemQuantileDMatrix"])
@pytest.mark.parametrize("table", ["dense", "csr", "pandas"])
def test_iterators(agree, device, tmp_path, table, kind, cuts):
    def program(lib):
        data = on(device, X) if table == "dense" else TABLES[table]()
        prefix = None if kind == "QuantileDMatrix" else str(tmp_path / "cache")
        source = batches(lib, data, cuts, prefix, label=Y, weight=WEIGHT)
        train = getattr(lib, kind)(source, enable_categorical=True)
        return lib.train({"device": device}, train, 3), train.get_weight(), train.feature_names

    agree(program)


def test_an_iterators_own_error_reaches_the_caller(xgb):
    with pytest.raises(IndexError):
        xgb.QuantileDMatrix(batches(xgb, X, [90], label=np.array(0)))


@pytest.mark.parametrize("kind", ["DMatrix", "QuantileDMatrix"])
@pytest.mark.parametrize(
    "queries",
    [{"qid": QID}, {"group": np.bincount(QID)}, {"qid": QID, "weight": np.arange(18) % 3}],
    ids=["qid", "group", "weights"],
)
def test_ranking(agree, device, kind, queries):
    def program(lib):
        train = matrix(lib, X, np.arange(ROWS) % 3, kind, **queries)
        model = lib.train({"objective": "rank:ndcg", "device": device}, train, 3)
        return model, model.eval(train), train.get_group(), train.get_uint_info("group_ptr")

    agree(program)


@pytest.mark.parametrize(
    ("params", "fields"),
    [
        ({"objective": "binary:logistic", "subsample": 0.7, "seed": 3}, {"label": KIND == 1}),
        ({**CLASSES, "multi_strategy": "multi_output_tree"}, {"label": KIND}),
        ({**CLASSES, "objective": "multi:softmax"}, {"label": KIND, "base_margin": WINE[:, 1:4]}),
        ({}, {"label": WINE[:, :2]}),
        ({"objective": "reg:quantileerror", "quantile_alpha": np.array([0.2, 0.8])}, {}),
        ({"objective": "survival:aft"}, {"label_lower_bound": Y, "label_upper_bound": Y + 1}),
        ({"rate_drop": 0.5}, {}),
        ({"colsample_bynode": 0.3}, {"feature_weights": np.arange(12.0)}),
        ({"monotone_constraints": (1, -1), "interaction_constraints": "[[0, 1], [2]]"}, {}),
        ({"eval_metric": ["mae", "rmsle"], "max_leaves": 5}, {"missing": 2.0}),
    ],
)
def test_parameters_and_fields(agree, device, params, fields):
    def program(lib):
        train, log = matrix(lib, X, **fields), {}
        watch = {"evals": [(train, "t")], "evals_result": log, "verbose_eval": False}
        model = lib.train({**params, "device": device}, train, 3, **watch)
        return model, log, model.predict(train), train.get_label(), train.get_base_margin()

    agree(program)


@pytest.mark.parametrize(("label", "params"), [(Y, {"rate_drop": 0.5}), (WINE[:, :3], {})])
def test_custom_objectives_and_metrics(agree, device, label, params):
    def cubic(margin, data):
        error = margin - data.get_label()
        return error * abs(error), 2 * abs(error) + 1

    def program(lib):
        train, log = matrix(lib, X, label), {}
        model = lib.train(
            {**params, "device": device},
            train,
            4,
            obj=cubic,
            evals=[(train, "t")],
            custom_metric=lambda margin, _: ("above", int((margin > 1).sum())),
            evals_result=log,
            verbose_eval=False,
        )
        return model, log

    agree(program)


@pytest.mark.parametrize("strict_shape", [False, True])
@pytest.mark.parametrize("params", [{}, {**CLASSES, "num_parallel_tree": 2}])
def test_each_kind_of_prediction(agree, device, params, strict_shape):
    kinds = [
        {},
        {"output_margin": True},
        {"iteration_range": (1, 2)},
        {"pred_leaf": True},
        {"pred_leaf": True, "iteration_range": (0, 1)},
        *(
            {kind: True, "approx_contribs": approximate}
            for kind in ("pred_contribs", "pred_interactions")
            for approximate in (False, True)
        ),
    ]

    def program(lib):
        model = lib.train({**params, "device": device}, matrix(lib, X, KIND), 3)
        model.set_param("device", "cpu")  # SHAP values are exact to the bit only there
        shaped, rows = {"strict_shape": strict_shape}, lib.DMatrix(X[:7])
        return [
            *(model.predict(rows, **kind, **shaped) for kind in kinds),
            model.inplace_predict(X, predict_type="margin", iteration_range=(0, 2), **shaped),
            model.inplace_predict(X, missing=2, **shaped),
            model.inplace_predict(X[:0], **shaped),
        ]

    agree(program)


def test_a_model_without_rounds_has_no_leaves(xgb):
    need_3_5(xgb, "drops the shape of an empty result")
    for lib in (xgb, isoboost):
        train = matrix(lib, X)
        assert lib.train({}, train, 0).predict(train, pred_leaf=True).shape == (ROWS, 0)


def test_categories_are_matched_by_value_and_exported(xgb, agree):
    pytest.importorskip("pyarrow")
    later = FRAME.assign(grape=FRAME.grape.cat.reorder_categories(["b", "c", "a"]))

    def program(lib):
        train = matrix(lib, FRAME)
        model = lib.train({}, train, 3)
        recoded = matrix(lib, later, feature_types=model.get_categories())
        exported = [
            [(name, values and (str(values.type), values.to_pylist())) for name, values in arrow]
            for arrow in (own.get_categories(True).to_arrow() for own in (train, model))
        ]
        return model.inplace_predict(later), lib.train({}, recoded, 1, xgb_model=model), exported

    agree(program)
    assert xgb.DMatrix(X).get_categories().empty()


def test_text_and_empty_categories(xgb, agree):
    need_3_5(xgb, "cuts categories that are not ASCII")
    frame = pd.DataFrame(
        {
            "côte": pd.Categorical(np.array(["Rhône", "", "甲州"])[KIND]),
            "none": pd.Categorical([None] * ROWS),
        }
    )
    agree(lambda lib: lib.train({}, matrix(lib, frame), 2))


def test_slices_copies_and_pickles_train_on(agree):
    # Under such weights, a lambda that is given differs from an equal default.
    params = {"lambda": 1, "min_child_weight": 0, "subsample": 0.8, "eval_metric": "mae"}

    def program(lib):
        train = matrix(lib, FRAME, weight=WEIGHT / 400)
        model = lib.train(params, train, 4)
        model.set_attr(best_iteration="1", note="é")
        twins = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model), model[1:], model[::2]]
        for twin in twins:
            twin.update(train, 4)
        blank = pickle.loads(pickle.dumps(lib.Booster({"max_depth": 2})))
        blank.update(train, 0)
        facts = [(twin.eval(train), twin.attributes(), twin.attr("none")) for twin in twins]
        model.set_attr(best_iteration=None)  # which only our train would erase
        return twins, facts, blank, list(model), lib.train(params, train, 2, xgb_model=model)

    agree(program)


def test_a_slice_beyond_the_model_is_an_index_error(xgb):
    model = xgb.train({}, matrix(xgb, X), 2)

    with pytest.raises(IndexError):
        model[2]
    with pytest.raises(xgb.core.XGBoostError, match="slice is 1:1"):
        model[1:1]


def test_snapshots_pass_to_and_from_the_real_xgboost(xgb):
    real = import_xgboost(needs_3_5=True)
    for source, target in ((xgb, real), (real, xgb)):
        model = source.train({"max_depth": 2}, matrix(source, X), 2)
        twin = target.Booster.__new__(target.Booster)

        twin.__setstate__(model.__getstate__())

        np.testing.assert_allclose(twin.inplace_predict(X), model.inplace_predict(X), rtol=1e-6)
        assert '"max_depth":"2"' in twin.save_config()


def test_model_files_and_configurations(agree, tmp_path):
    def program(lib):
        model = lib.train({"eta": 0.1, "validate_parameters": True}, matrix(lib, FRAME), 2)
        results = [bytes(model.save_raw("json")), lib.Booster(model_file=model.save_raw())]
        for name in ("modèle.JSON", "model.ubj"):
            model.save_model(tmp_path / name)
            results += [(tmp_path / name).read_bytes(), lib.Booster(model_file=tmp_path / name)]
        results[-1].load_config(model.save_config())
        return results, results[-1].save_config()

    agree(program)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_linear_model_has_a_score_for_each_class(agree):
    def program(lib):
        params = {"booster": "gblinear", "objective": "multi:softprob", "num_class": 3}
        rows = lib.DMatrix(X, np.arange(len(X)) % 3)
        model = lib.train(params, rows, 2)
        scores = np.array(list(model.get_score().values()), np.float32)
        assert scores.shape == (X.shape[1], 3)
        return [scores, model.predict(rows)]

    agree(program)


def test_dumps_and_scores(agree, tmp_path):
    fmap = tmp_path / "map.txt"
    fmap.write_text("".join(f"{i}\tmeasure {i}\tq\r\n" for i in range(X.shape[1])))

    def program(lib):
        results = []
        for data, labels in ((FRAME, ""), (X, ""), (X, fmap)):
            model = lib.train({}, matrix(lib, data), 2)
            results += [model.get_dump(labels, True, form) for form in ("text", "json", "dot")]
            for kind in ("weight", "gain", "total_cover"):
                scores = model.get_score(labels, kind)
                results += [list(scores), np.array(list(scores.values()), np.float32)]
        return results

    agree(program)


def test_a_matrix_is_sliced_saved_and_read_back(agree, tmp_path):
    def program(lib):
        whole = matrix(lib, FRAME, weight=WEIGHT)
        whole.slice([5, 3, 100, 5, 170]).save_binary(tmp_path / "part")
        part = lib.DMatrix(tmp_path / "part")
        binned = matrix(lib, FRAME, kind="QuantileDMatrix", max_bin=8)
        borrower = matrix(lib, FRAME[:9], Y[:9], "QuantileDMatrix", ref=binned, max_bin=8)
        values = part.get_data().toarray(), part.get_weight(), part.feature_names
        return lib.train({}, part, 1), values, borrower.get_quantile_cut()

    agree(program)


def test_text_files(agree, xgb, tmp_path):
    lines = (f"{k}:{1 + q} qid:{q} 1:{x} {2 + k}:1\n" for k, q, x in zip(KIND, QID, Y, strict=True))
    (tmp_path / "rows.txt").write_text("".join(lines))
    cells = np.column_stack([WEIGHT, X, Y])
    (tmp_path / "rows.csv").write_text(pd.DataFrame(cells).to_csv(header=False, index=False))
    libsvm = f"{tmp_path}/rows.txt?format=libsvm&indexing_mode=1"

    table = xgb.DMatrix(f"{tmp_path}/rows.csv?format=csv&weight_column=0&label_column=13")

    assert plain(xgb.train({}, table, 2)) == plain(
        isoboost.train({}, isoboost.DMatrix(X, Y, weight=WEIGHT), 2)
    )
    agree(lambda lib: lib.train({"objective": "rank:ndcg"}, lib.DMatrix(libsvm), 2))


@pytest.mark.parametrize(
    ("name", "label", "fields"),
    [
        ("XGBRegressor", Y, {"sample_weight": WEIGHT}),
        ("XGBClassifier", KIND, {}),
        ("XGBClassifier", KIND // 2, {}),
        ("XGBRFRegressor", Y, {}),
        ("XGBRanker", np.arange(ROWS) % 3, {"qid": QID}),
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")  # XGBoost 3.5 deprecates its forests
def test_estimators(agree, device, name, label, fields, tmp_path):
    def program(lib):
        model = getattr(lib, name)(n_estimators=3, enable_categorical=True, device=device)
        queries = {"eval_qid": [QID]} if "qid" in fields else {}
        model.fit(FRAME, label, eval_set=[(FRAME[:], label)], verbose=False, **fields, **queries)
        model.save_model(tmp_path / "model.json")
        loaded = getattr(lib, name)()
        loaded.load_model(tmp_path / "model.json")
        margins = [each.predict(FRAME, output_margin=True) for each in (model, loaded)]
        booster = model.get_booster()
        booster.set_attr(**dict.fromkeys(booster.attributes()))  # ours keep the classes there
        return booster, margins, model.evals_result()

    agree(program)


def test_early_stopping_finds_the_same_round(agree):
    def program(lib):
        watch = [(matrix(lib, X[::2], Y[::2]), "held")]
        stop = lib.callback.EarlyStopping(rounds=2, save_best=True)
        train = matrix(lib, X[1::2], Y[1::2])
        model = lib.train({}, train, 50, evals=watch, callbacks=[stop], verbose_eval=False)
        assert model.num_boosted_rounds() < 40
        return model

    agree(program)


def test_cross_validation(agree):
    folds = [(np.flatnonzero(k != QID % 3), np.flatnonzero(k == QID % 3)) for k in range(3)]

    def program(lib):
        table = lib.cv({}, matrix(lib, FRAME), 3, folds=folds, metrics=["mae"])
        return table.round(12).to_dict()  # each package averages the folds itself

    agree(program)


def test_threads_predict_from_one_booster(xgb):
    model = xgb.train({}, matrix(xgb, X), 3)
    expected = model.inplace_predict(X)

    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda start: model.inplace_predict(X[start:]), range(ROWS)))

    assert plain(parts) == plain([expected[start:] for start in range(ROWS)])


def test_warnings_reach_the_log_callback_unless_silenced(xgb, recwarn):
    with xgb.config_context(verbosity=0, nthread=1):
        assert xgb.get_config()["nthread"] == 1
        xgb.Booster({"objective": "reg:linear"})
    assert not recwarn.list

    with pytest.warns(UserWarning, match="'reg:linear' is deprecated"):
        xgb.Booster({"objective": "reg:linear"})
    assert xgb.get_config() == isoboost.get_config()


def test_a_process_is_its_own_only_worker(xgb):
    assert (xgb.collective.get_rank(), xgb.collective.get_world_size()) == (0, 1)
    assert xgb.collective.broadcast("text", 0) == "text"
    assert xgb.collective.allreduce(np.arange(2), xgb.collective.Op.SUM).tolist() == [0, 1]
    with pytest.raises(xgb.core.XGBoostError, match="tracker is not implemented"):
        xgb.RabitTracker(n_workers=2, host_ip=None)
    with pytest.raises(xgb.core.XGBoostError, match="tracker is not implemented"):
        xgb.collective.init(dmlc_tracker_uri="")
