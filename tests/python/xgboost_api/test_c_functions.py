"""XGBoost's C functions, called directly: their contracts, and what no Python client reaches."""

import ctypes
import json
import re
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_float, c_int, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest

import isoboost
from locations import ROOT
from packages import import_xgboost, on, posix_only

LIBRARY = ctypes.CDLL(isoboost.build_info()["libxgboost"])
LIBRARY.XGBGetLastError.restype = c_char_p
HEADER = (ROOT / "include/isoboost/xgboost/c_api.h").read_text()
DECLARED = {
    name: [" ".join(each.split()) for each in re.sub(r"\(const char\*\)", "", listed).split(",")]
    for name, listed in re.findall(r"ISOBOOST_API [\w* ]+ (XG\w+)\(([^;]*)\);", HEADER)
}
X = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
Y = X[:, 0] + X[:, 1]
NAN = c_float(np.nan)


def as_argument(value):
    if isinstance(value, (dict, list)):
        value = json.dumps(value)
    if isinstance(value, np.ndarray):
        return value.ctypes.data_as(c_void_p)
    if isinstance(value, int):
        return c_uint64(value)  # in a register, this serves for an int too
    return str(value).encode() if isinstance(value, (str, Path)) else value


def code_of(name, *arguments):
    return getattr(LIBRARY, name)(*map(as_argument, arguments))


def call(name, *arguments):
    assert code_of(name, *arguments) == 0, LIBRARY.XGBGetLastError()


def refusal(name, *arguments):
    assert code_of(name, *arguments) == -1
    return LIBRARY.XGBGetLastError().decode()


def interface(array, **changes):
    own = getattr(array, "__cuda_array_interface__", None) or array.__array_interface__
    return {**own, **changes}


@pytest.fixture
def make():
    """Calls a function whose last argument gets a handle, and frees that after the test."""
    made = []

    def create(name, *arguments):
        handle = c_void_p()
        call(name, *arguments, byref(handle))
        made.append(("XGBoosterFree" if "Booster" in name else "XGDMatrixFree", handle))
        return handle

    yield create
    for free, handle in made:
        call(free, handle)


@pytest.fixture
def matrix(make):
    handle = make("XGDMatrixCreateFromMat", X, *X.shape, NAN)
    call("XGDMatrixSetFloatInfo", handle, "label", Y, len(Y))
    return handle


@pytest.fixture
def booster(make, matrix):
    handle = make("XGBoosterCreate", byref(matrix), 1)
    call("XGBoosterUpdateOneIter", handle, 0, matrix)
    return handle


def saved(booster):
    size, address = c_uint64(), c_void_p()
    call("XGBoosterSaveModelToBuffer", booster, {"format": "ubj"}, byref(size), byref(address))
    return ctypes.string_at(address, size.value)


def one_round(make, matrix, device="cpu"):
    booster = make("XGBoosterCreate", None, 0)
    call("XGBoosterSetParam", booster, "device", device)
    call("XGBoosterUpdateOneIter", booster, 0, matrix)
    return saved(booster)


def ours(data, label, **options):
    return isoboost.train({}, isoboost.DMatrix(data, label, **options), 1).save_raw()


def predicted(booster, matrix, kind=0):
    """A view of the library's own buffer."""
    shape, dimensions, values = POINTER(c_uint64)(), c_uint64(), POINTER(c_float)()
    outputs = map(byref, (shape, dimensions, values))
    call("XGBoosterPredictFromDMatrix", booster, matrix, {"type": kind}, *outputs)
    return np.ctypeslib.as_array(values, shape[: dimensions.value])


def labels_of(matrix):
    count, values = c_uint64(), POINTER(c_float)()
    call("XGDMatrixGetFloatInfo", matrix, "label", byref(count), byref(values))
    return np.ctypeslib.as_array(values, (count.value,))


def test_all_that_xgboost_exports_is_declared():
    xgboost = import_xgboost()
    if not xgboost.__version__.startswith("3.5."):
        pytest.skip("XGBoost is not 3.5")
    theirs = Path(xgboost.build_info()["libxgboost"])
    real = ctypes.CDLL(theirs)
    named = {name.decode() for name in re.findall(rb"\0(XG\w+)(?=\0)", theirs.read_bytes())}

    assert {name for name in named if hasattr(real, name)} == set(DECLARED)


def test_all_that_is_declared_is_exported():
    assert len(DECLARED) == HEADER.count("ISOBOOST_API")
    assert [name for name in DECLARED if not hasattr(LIBRARY, name)] == []


# These need no pointer, or have nothing to refuse.
INFALLIBLE = r"XGBoostVersion|XGBGetLastError|XGBRegister|XGCommunicator(Fin|Get[RW]|Is|Sig|All|Br)"


@pytest.mark.parametrize("name", [name for name in DECLARED if not re.match(INFALLIBLE, name)])
def test_null_pointers_and_wrong_handles_are_errors(name, matrix, booster, make):
    parameters = DECLARED[name]
    assert refusal(name, *[None] * len(parameters))

    proxy = make("XGProxyDMatrixCreate")
    right = {"matrix": matrix, "train": matrix, "booster": booster, "proxy": proxy}
    wrong = {"matrix": booster, "train": booster, "booster": matrix, "proxy": matrix}
    roles = [each.split()[-1] for each in parameters]
    if right.keys() & roles:
        assert refusal(name, *map(wrong.get, roles))
    if set(roles) - right.keys() - {"iteration"}:
        assert refusal(name, *map(right.get, roles))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": None}, "data.data must be a list"),
        ({"data": []}, "must start with an address"),
        ({"data": [-8, True]}, "unsigned"),
        ({"data": [0, True]}, "pointer is null"),
        ({"data": [X.ctypes.data + 1, True]}, "aligned"),
        ({"shape": []}, "one or two sizes"),
        ({"shape": [2, 2, 2]}, "one or two sizes"),
        ({"shape": [-1, 3]}, "not negative"),
        ({"shape": [1.5, 3]}, "integers"),
        ({"shape": [2**62, 2**62]}, "rows"),
        ({"strides": [4]}, "as long as the shape"),
        ({"strides": [6, 4]}, "aligned"),
        ({"typestr": ""}, "must name booleans"),
        ({"typestr": "<c8"}, "must name booleans"),
        ({"typestr": ">f4"}, "byte order"),
        ({"typestr": 4}, "must be a string"),
        ({"mask": interface(Y)}, "only the columns of a table"),
        ({"stream": "x"}, "stream must be an integer"),
    ],
)
def test_a_malformed_array_interface_is_refused_wherever_it_goes(changes, cause, booster, make):
    array, out = interface(X, **changes), byref(c_void_p())
    proxy = make("XGProxyDMatrixCreate")

    assert cause in refusal("XGDMatrixCreateFromDense", array, {}, out)
    assert cause in refusal("XGDMatrixSetInfoFromInterface", proxy, "label", array)
    assert cause in refusal(
        "XGBoosterPredictFromDense", booster, array, {"type": 0}, None, out, out, out
    )


@pytest.mark.parametrize("text", ["", "{", "[1,]", "3", "null", "[" * 999, b'{"a": "\xff"}'])
def test_malformed_json_is_refused(text, matrix, booster):
    out, before = byref(c_void_p()), saved(booster)

    for name, *arguments in [
        ("XGBSetGlobalConfig", text),
        ("XGDMatrixCreateFromDense", text, {}, out),
        ("XGDMatrixCreateFromDense", interface(X), text, out),
        ("XGDMatrixCreateFromColumnar", text, {}, out),
        ("XGDMatrixCreateFromURI", text, out),
        ("XGBoosterSetParams", booster, text),
        ("XGBoosterLoadJsonConfig", booster, text),
        ("XGBoosterTrainOneIter", booster, matrix, 0, text, text),
        ("XGBoosterPredictFromDMatrix", booster, matrix, text, out, out, out),
        ("XGBoosterSaveModelToBuffer", booster, text, out, out),
        ("XGBoosterFeatureScore", booster, text, out, out, out, out, out),
        ("XGBoosterUnserializeFromBuffer", booster, text, len(text)),
        ("XGCommunicatorInit", text),
    ]:
        assert refusal(name, *arguments)
    assert saved(booster) == before


def test_a_bad_setting_is_named(matrix, booster):
    out = byref(c_void_p())
    predict = "XGBoosterPredictFromDMatrix", booster, matrix

    assert "config.type is 7" in refusal(*predict, {"type": 7}, out, out, out)
    assert "32-bit" in refusal(*predict, {"type": 0, "iteration_end": 2**32}, out, out, out)
    assert "true or false" in refusal(*predict, {"type": 0, "strict_shape": 2}, out, out, out)
    assert "missing must be a number" in refusal(
        "XGDMatrixCreateFromDense", interface(X), {"missing": "x"}, out
    )
    assert "a name and a value" in refusal("XGBoosterSetParams", booster, {"params": [["eta"]]})
    assert "no global setting" in refusal("XGBSetGlobalConfig", {"colour": 1})
    assert "verbosity is 9" in refusal("XGBSetGlobalConfig", {"verbosity": 9})


def strings(offsets, text):
    """Arrow strings, and the arrays that must outlive them."""
    arrays = np.array(offsets, np.int32), np.frombuffer(text, np.uint8)
    return {"offsets": interface(arrays[0]), "values": interface(arrays[1])}, arrays


def test_malformed_columns_are_refused():
    codes, numbers = np.zeros(40, np.int8), interface(Y)
    beyond, falling = strings([0, 9], b"ab"), strings([0, 2, 1], b"ab")
    cut, repeated = strings([0, 1], "é".encode()), strings([0, 1, 2], b"aa")

    for columns, cause in [
        ([], "no columns"),
        ([interface(X)], "must be a vector"),
        ([numbers, interface(Y[:5])], "equally long"),
        ([[numbers]], "must be a pair"),
        ([[numbers, interface(codes)]], "holds floats"),
        ([[beyond[0], interface(codes)]], "within the 2 bytes"),
        ([[falling[0], interface(codes)]], "must not fall"),
        ([[cut[0], interface(codes)]], "not UTF-8"),
        ([[repeated[0], interface(codes)]], "'a'"),
        ([interface(Y, mask=interface(codes, typestr="<t1", shape=[5]))], "a bit for each"),
    ]:
        assert cause in refusal("XGDMatrixCreateFromColumnar", columns, {}, byref(c_void_p()))


def test_columns_with_masks_and_categories_as_cudf_gives_them(make, device):
    pd = pytest.importorskip("pandas")
    valid, codes = np.arange(40) % 7 > 0, (Y > 0).astype(np.int8)
    bits, text = np.packbits(valid, bitorder="little"), np.frombuffer(b"noyes", np.uint8)
    arrays = [on(device, each) for each in (Y, codes, bits, np.int32([0, 2, 5]), text)]
    y, codes_there, bits, offsets, text = map(interface, arrays)
    mask = {**bits, "typestr": "<t1", "shape": [40]}
    text["shape"] = [5 if device == "cpu" else 0]
    names = {"offsets": offsets, "values": text}
    columns = [{**y, "mask": mask}, [names, {**codes_there, "mask": mask}]]
    sign = pd.Categorical.from_codes(np.where(valid, codes, -1), ["no", "yes"])
    frame = pd.DataFrame({"a": np.where(valid, Y, np.nan), "b": sign})

    create = "XGDMatrixCreateFromColumnar" if device == "cpu" else "XGDMatrixCreateFromCudaColumnar"
    matrix = make(create, columns, {})
    unmarked = {key: y[key] for key in ("data", "shape", "typestr")}  # as PyTorch's are
    call("XGDMatrixSetInfoFromInterface", matrix, "label", unmarked)
    call("XGDMatrixSetStrFeatureInfo", matrix, "feature_name", (c_char_p * 2)(b"a", b"b"), 2)

    assert one_round(make, matrix, device) == ours(frame, Y, feature_types=["q", "c"])


def test_results_outlive_calls_for_other_results(make, matrix, booster):
    other = make("XGDMatrixCreateFromMat", X[:9], 9, 3, NAN)
    call("XGDMatrixSetFloatInfo", other, "label", -Y, 9)
    labels, predictions = labels_of(matrix), predicted(booster, matrix)
    expected = predictions.copy()

    labels_of(other), labels_of(matrix), saved(booster)
    predicted(make("XGBoosterSlice", booster, 0, 0, 1), other, kind=2)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(predicted, booster, other, 2).result()

    np.testing.assert_array_equal(labels, Y)
    np.testing.assert_array_equal(predictions, expected)


def test_each_thread_has_its_own_last_error(matrix):
    message = refusal("XGBoosterFree", None)

    with ThreadPoolExecutor(1) as pool:
        assert (
            "not the handle of a booster" in pool.submit(refusal, "XGBoosterFree", matrix).result()
        )
    labels_of(matrix)

    assert LIBRARY.XGBGetLastError().decode() == message == "booster is null, but it is required"


def test_bare_pointers_give_labels_of_several_targets_and_gradients(make):
    matrix, booster = c_void_p(), make("XGBoosterCreate", None, 0)
    call("XGDMatrixCreateFromMat_omp", X, *X.shape, NAN, byref(matrix), 1)
    targets = X[:, :2].astype(np.float64)
    grad, hess = X[:, 1:].copy(), np.ones((40, 2), np.float32)
    data, expected = isoboost.DMatrix(X, targets), isoboost.Booster()
    expected.boost(data, 0, grad=grad, hess=hess)

    call("XGDMatrixSetDenseInfo", matrix, "label", targets, targets.size, 2)
    call("XGBoosterBoostOneIter", booster, matrix, grad, hess, grad.size)
    call("XGDMatrixFree", matrix)

    assert saved(booster) == expected.save_raw()


def test_groups_are_read_back_and_guard_slices(matrix):
    count, starts = c_uint64(), POINTER(ctypes.c_uint)()

    call("XGDMatrixSetUIntInfo", matrix, "group", np.uint32([15, 25]), 2)
    call("XGDMatrixGetUIntInfo", matrix, "group_ptr", byref(count), byref(starts))

    assert starts[: count.value] == [0, 15, 40]
    assert "allow_groups" in refusal(
        "XGDMatrixSliceDMatrix", matrix, np.int32([0]), 1, byref(c_void_p())
    )


def test_a_dump_takes_names_and_types(booster):
    count, trees = c_uint64(), POINTER(c_char_p)()
    names, types = (c_char_p * 3)(b"a", b"b", b"c"), (c_char_p * 3)(*[b"q"] * 3)
    expected = isoboost.train({}, isoboost.DMatrix(X, Y, feature_names=["a", "b", "c"]), 1)

    call("XGBoosterDumpModelWithFeatures", booster, 3, names, types, 0, byref(count), byref(trees))

    assert [tree.decode() for tree in trees[: count.value]] == expected.get_dump()


class BatchOfRows(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_size_t) for name in ("size", "columns")),
        *((name, c_void_p) for name in ("offset", "label", "weight", "index", "value")),
    )


def java_iterator(rows, offsets):
    """Yields two batches of 20 rows. The second's offsets do not start at 0."""
    starts = [20, 0]

    @CFUNCTYPE(c_int, c_void_p, CFUNCTYPE(c_int, c_void_p, BatchOfRows), c_void_p)
    def next_batch(_, give, holder):
        if not starts:
            return 0
        start = starts.pop()
        fields = (array[start:].ctypes.data for array in (offsets, Y))
        give(
            holder,
            BatchOfRows(20, 3, *fields, None, rows.indices.ctypes.data, rows.data.ctypes.data),
        )
        return 1

    return next_batch


def test_the_iterator_of_the_java_package(make):
    rows = pytest.importorskip("scipy.sparse").csr_matrix(np.maximum(X, 0))
    offsets = rows.indptr.astype(np.int64)
    create = "XGDMatrixCreateFromDataIter"

    matrix = make(create, None, java_iterator(rows, offsets), None, NAN)

    assert one_round(make, matrix) == ours(rows, Y)
    falling = java_iterator(rows, offsets[::-1].copy())
    assert "must not fall" in refusal(create, None, falling, None, NAN, byref(c_void_p()))


def test_the_width_of_sparse_rows_is_found_if_it_is_0(make):
    arrays, width = (np.uint64([0, 1, 2]), np.uint32([6, 2]), Y[:2]), c_uint64()

    matrix = make("XGDMatrixCreateFromCSR", *map(interface, arrays), 0, {})

    call("XGDMatrixNumCol", matrix, byref(width))
    assert width.value == 7


@pytest.mark.parametrize(("code", "cause"), [(1, "gave the proxy no data"), (-1, "next failed")])
def test_an_iterator_that_gives_nothing_is_refused(make, code, cause):
    reset, step = (
        CFUNCTYPE(None, c_void_p)(lambda _: None),
        CFUNCTYPE(c_int, c_void_p)(lambda _: code),
    )
    proxy, out = make("XGProxyDMatrixCreate"), byref(c_void_p())

    assert cause in refusal(
        "XGQuantileDMatrixCreateFromCallback", None, proxy, None, reset, step, {}, out
    )


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"1,2\n", "", "add ?format="),
        (b"\x01\xab\xff\xff", "", "XGBoost's binary matrix format"),
        (b"ISOBMATX", "", "Cannot load"),
        (b"a,b\n1,2\n", "?format=csv", "line 1 has 'a'"),
        (b"1,2\n3\n", "?format=csv", "line 2 has 1 cells"),
        (b"\n", "?format=csv", "no rows"),
        (b"1,2\n", "?format=csv&label_column=2", "the last is 1"),
        (b"1,2\n", "?format=csv&header=1", "the option 'header=1'"),
        (b"1 0:1\n", "?format=libsvm#cache", "takes an iterator"),
        (b"1:1 qid:3 0:1\n1:2 qid:3 0:1\n", "?format=libsvm", "query 3 has rows of different"),
        (b"", "-absent", "No such file"),
    ],
)
def test_a_bad_data_file_is_explained(tmp_path, content, options, cause):
    (tmp_path / "data").write_bytes(content)
    config = {"uri": f"{tmp_path}/data{options}"}

    assert cause in refusal("XGDMatrixCreateFromURI", config, byref(c_void_p()))


@posix_only
def test_saving_keeps_links_and_modes_and_explains_a_failure(booster, tmp_path):
    target, link = tmp_path / "model", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)

    call("XGBoosterSaveModel", booster, link)

    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (saved(booster), 0o600)
    assert sorted(tmp_path.iterdir()) == [link, target]
    assert "Cannot write" in refusal("XGBoosterSaveModel", booster, tmp_path / "absent/model")
    assert "Cannot read" in refusal("XGBoosterLoadModel", booster, tmp_path)
