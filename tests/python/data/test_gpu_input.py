"""CuPy and PyTorch arrays are read where they are, in their streams' order."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import isoboost
from isoboost.core import XGBoostError
from samples import MANY_ROWS, assert_same_model, integers, sample

X = integers(1, (300, 5), 100).astype(np.float32)  # exact in every type below
Y = (X[:, 0] + X[:, 3]) // 2
DELAY_CYCLES = 100_000_000
both_kinds = pytest.mark.parametrize("kind", [isoboost.DMatrix, isoboost.QuantileDMatrix])


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy", reason="CuPy is not installed")


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.gpu) for name in ("cupy", "torch")])
def gpu(request):
    """Either library behind the same few operations."""
    library = request.getfixturevalue(request.param)
    if request.param == "torch":
        return SimpleNamespace(
            array_type=library.Tensor,
            put=lambda array: library.from_numpy(np.ascontiguousarray(array)).cuda(),
            get=lambda tensor: tensor.cpu().numpy(),
            side_stream=lambda: library.cuda.stream(library.cuda.Stream()),
            delay=lambda: library.cuda._sleep(DELAY_CYCLES),
            wait=library.cuda.synchronize,
        )
    spin = library.RawKernel(
        'extern "C" __global__ void spin(long long cycles) {'
        "  for (long long start = clock64(); clock64() - start < cycles;) {}"
        "}",
        "spin",
    )
    return SimpleNamespace(
        array_type=library.ndarray,
        put=lambda array: library.asarray(np.ascontiguousarray(array)),
        get=library.asnumpy,
        side_stream=lambda: library.cuda.Stream(non_blocking=True),
        delay=lambda: spin((1,), (1,), (np.int64(DELAY_CYCLES),)),
        wait=library.cuda.runtime.deviceSynchronize,
    )


def fit(x, y=Y, kind=isoboost.DMatrix, **options):
    return isoboost.train({"max_depth": 3}, kind(x, y, **options), 2)


@both_kinds
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_gpu_arrays_give_the_cpus_model(gpu, task, kind):
    data = sample(task, MANY_ROWS, categories=(9,))
    margins = integers(5, (MANY_ROWS, data.params.get("num_class", 1)), 16) / 16
    params = {**data.params, "max_depth": 3}
    fields = {"label": data.y, "weight": data.weight, "base_margin": margins}
    x, on_gpu = gpu.put(data.x), {name: gpu.put(values) for name, values in fields.items()}
    matrix, on_host = kind(x, feature_types=data.types, **on_gpu), data.matrix(base_margin=margins)

    model = isoboost.train(params, matrix, 2)
    predictions = model.inplace_predict(x, base_margin=on_gpu["base_margin"])

    expected = isoboost.train(params, on_host, 2)
    assert_same_model(model, expected)
    assert isinstance(predictions, gpu.array_type)
    assert predictions.device == x.device
    assert_array_equal(gpu.get(predictions), expected.predict(on_host), strict=True)
    assert_array_equal(model.predict(matrix), expected.predict(on_host), strict=True)
    assert_array_equal(matrix.get_weight(), data.weight)


@pytest.mark.parametrize("dtype", ["f2", "f8", "i1", "i2", "i4", "i8", "u1", "?"])
def test_every_type_is_read(gpu, dtype):
    x = (X % 2 if dtype == "?" else X).astype(dtype)

    model = fit(gpu.put(x), gpu.put(x[:, 0]))

    assert_same_model(model, fit(x, x[:, 0]))
    assert_array_equal(gpu.get(model.inplace_predict(gpu.put(x))), model.inplace_predict(x))


@both_kinds
def test_strided_views_are_read(gpu, kind):
    expected = fit(X)
    padded = np.zeros((601, 16), np.float32)
    padded[1::2, 1::3], padded[1::2, 0] = X, Y
    padded = gpu.put(padded)

    for x in (gpu.put(X.T).T, padded[1::2, 1::3]):
        model = fit(x, padded[1::2, 0], kind)

        assert_same_model(model, expected)
        assert_array_equal(gpu.get(model.inplace_predict(x)), expected.inplace_predict(X))


@both_kinds
@pytest.mark.parametrize("trains_on", ["cpu", "cuda"])
def test_host_and_gpu_arguments_mix(gpu, kind, trains_on):
    expected = fit(X, weight=Y)

    for x, y in ((gpu.put(X), Y), (X, gpu.put(Y))):
        model = isoboost.train({"max_depth": 3, "device": trains_on}, kind(x, y, weight=y), 2)

        assert_same_model(model, expected)
        predictions = model.inplace_predict(x, base_margin=y)
        on_host = predictions if x is X else gpu.get(predictions)
        assert_array_equal(on_host, expected.inplace_predict(X, base_margin=Y), strict=True)


@pytest.mark.parametrize("use", ["DMatrix", "QuantileDMatrix", "label", "inplace_predict"])
def test_pending_writes_on_the_callers_stream_are_awaited(gpu, use):
    expected = fit(X)
    source = gpu.put(Y if use == "label" else X)
    late = gpu.put(np.zeros(source.shape, np.float32))
    gpu.wait()

    with gpu.side_stream():
        gpu.delay()
        late[...] = source
        if use == "inplace_predict":
            assert_array_equal(gpu.get(expected.inplace_predict(late)), expected.inplace_predict(X))
        elif use == "label":
            assert_same_model(fit(X, late), expected)
        else:
            assert_same_model(fit(late, Y, getattr(isoboost, use)), expected)


@both_kinds
def test_an_array_may_be_overwritten_at_once(gpu, kind):
    x, y = gpu.put(X), gpu.put(Y)
    matrix = kind(x, y)
    x[...], y[...] = 0, 0

    assert_same_model(isoboost.train({"max_depth": 3}, matrix, 2), fit(X))


@pytest.mark.parametrize("rows", [0, 1])
def test_tiny_batches_are_predicted(gpu, rows):
    model = fit(gpu.put(X))

    predictions = model.inplace_predict(gpu.put(X[:rows]), strict_shape=True)

    assert_array_equal(gpu.get(predictions), model.inplace_predict(X)[:rows, None], strict=True)


@both_kinds
def test_bad_values_on_the_gpu_are_refused(gpu, kind):
    spoiled = X.copy()
    spoiled[17, 2] = np.inf

    for field in ("label", "weight", "base_margin"):
        with pytest.raises(XGBoostError, match=f"{field}.*17.*inf"):
            kind(gpu.put(X), **{field: gpu.put(spoiled[:, 2])})
    with pytest.raises(XGBoostError, match="complex64"):
        kind(gpu.put(X.astype(np.complex64)))


@pytest.mark.gpu
def test_cupy_strides_may_be_negative_or_zero(cupy):
    x = cupy.asarray(np.flip(X).copy())[::-1, ::-1]
    weight = cupy.broadcast_to(cupy.asarray(np.array([2.0])), (len(X),))

    assert_same_model(fit(x, weight=weight), fit(X, weight=np.full(len(X), 2)))


@pytest.mark.gpu
def test_any_cuda_array_interface_is_read_and_predicts_to_the_host(cupy):
    x = cupy.asarray(X)
    foreign = SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__)

    model = fit(foreign)

    assert_same_model(model, fit(X))
    assert_array_equal(model.inplace_predict(foreign), model.inplace_predict(X), strict=True)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_tensors_may_require_gradients(torch, device, dtype):
    x = torch.tensor(X, dtype=getattr(torch, dtype), device=device, requires_grad=True)

    model = fit(x, x[:, 0])
    predictions = model.inplace_predict(x)

    assert_same_model(model, fit(X, X[:, 0]))
    on_host = predictions if device == "cpu" else predictions.cpu().numpy()
    assert_array_equal(on_host, model.inplace_predict(X), strict=True)


def test_tensors_without_dense_memory_are_refused(torch):
    with pytest.raises(XGBoostError, match=r"Sparse input .* not implemented"):
        isoboost.DMatrix(torch.eye(3).to_sparse())
    with pytest.raises(XGBoostError, match="device meta"):
        isoboost.DMatrix(torch.empty((3, 3), device="meta"))
