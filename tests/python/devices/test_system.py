"""What each operating system does in its own way: threads, cache files and paths."""

import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import isoboost
from samples import MANY_ROWS, sample, saved
from samples_in_batches import Batches, model, split

DATA = sample(rows=MANY_ROWS, weighted=False)
NAME = "modèle-模型-🌲"  # in no one code page, and beyond one unit of UTF-16

LEAVE_WITH_WORKERS = """
import threading, numpy, isoboost
x = numpy.arange(200_000.0).reshape(-1, 2)
def train():
    isoboost.train({"nthread": 3}, isoboost.DMatrix(x, x[:, 0], nthread=3), 1)
def train_and_stay():
    train(), trained.set(), threading.Event().wait()
trained = threading.Event()
threading.Thread(target=train_and_stay, daemon=True).start()
train(), trained.wait()
print("trained")
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / NAME).mkdir()
    return tmp_path / NAME


def test_threads_that_have_trained_can_end():
    """Each takes its workers and the results that it was lent with it."""

    def train():
        booster = DATA.train(1, nthread=3)
        return saved(booster), booster.get_dump()

    expected = train()
    for _ in range(8):
        with ThreadPoolExecutor(2) as pool:
            results = [pool.submit(train) for _ in range(2)]
        assert [result.result() for result in results] == [expected] * 2


def test_a_process_ends_though_its_workers_live(child_environment):
    command = [sys.executable, "-c", LEAVE_WITH_WORKERS]

    done = subprocess.run(command, env=child_environment, input=b"", capture_output=True)

    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"trained", b"")


def test_the_core_sees_a_variable_that_python_sets(monkeypatch):
    monkeypatch.setenv("ISOBOOST_REQUIRE_GPU", "1")

    with pytest.raises(ValueError, match=r"GPU|CUDA"):
        sample(rows=20).train(1, device="cuda:99")


def test_a_cache_under_any_name_gives_the_same_model_and_leaves_nothing(folder):
    batches = split([0, 9000, MANY_ROWS], data=DATA.x, label=DATA.y)
    matrix = isoboost.ExtMemQuantileDMatrix(Batches(batches, cache_prefix=folder / NAME))

    assert model(matrix) == model(DATA.matrix())

    del matrix
    assert os.listdir(folder) == []


def test_both_apis_replace_a_model_under_any_name(folder):
    library, handle = ctypes.CDLL(isoboost.build_info()["libxgboost"]), ctypes.c_void_p()
    first, second, booster = folder / f"{NAME}.json", folder / f"{NAME}-2.json", DATA.train(1)
    for path in first, second:
        path.write_bytes(b"old")

    booster.save_model(first)
    assert library.XGBoosterCreate(None, ctypes.c_uint64(0), ctypes.byref(handle)) == 0
    assert library.XGBoosterLoadModel(handle, str(first).encode()) == 0
    assert library.XGBoosterSaveModel(handle, str(second).encode()) == 0
    assert library.XGBoosterFree(handle) == 0

    assert saved(isoboost.Booster(model_file=second)) == saved(booster)
    assert set(folder.iterdir()) == {first, second}


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows guards an open file")
def test_a_save_that_cannot_replace_the_old_file_leaves_it_alone(folder):
    path = folder / "model.json"
    path.write_bytes(b"old")

    with path.open("rb"), pytest.raises(ValueError, match="Cannot write"):
        sample(rows=20).train(1).save_model(path)

    assert (path.read_bytes(), os.listdir(folder)) == (b"old", ["model.json"])
