"""The library, cross-compiled for aarch64 and emulated, gives the pinned digests.

Needs Debian's g++-aarch64-linux-gnu and qemu-user.
"""

import json

import pytest

from commands import ROOT, build_project, run
from pinned import METRICS, SIZES, digest, recorded_digests
from samples import sample

TOOLCHAIN = f"-DCMAKE_TOOLCHAIN_FILE={ROOT}/cmake/aarch64-linux-gnu.cmake"


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    folder, build = tmp_path_factory.mktemp("aarch64"), ROOT / "build" / "aarch64"
    build_project(ROOT, build, TOOLCHAIN, "-DISOBOOST_CUDA=OFF")
    run("cmake", "--install", build, "--prefix", folder / "installed")
    source, package = ROOT / "tests/installs/aarch64", f"-DCMAKE_PREFIX_PATH={folder}/installed"
    build_project(source, folder / "build", TOOLCHAIN, package)
    return "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", folder / "build" / "replay"


@pytest.mark.parametrize("task", METRICS)
@pytest.mark.parametrize("rows", SIZES)
def test_results_have_their_pinned_digests(replay, tmp_path, task, rows):
    data = sample(task, rows, features=7, categories=(3, 40))
    for name, values in {"x": data.x, "label": data.y, "weight": data.weight}.items():
        values.tofile(tmp_path / name)
    params = [*data.params.items(), ("max_depth", 4), *(("eval_metric", m) for m in METRICS[task])]
    words = [word for pair in params for word in pair]

    printed = run(*replay, 4, json.dumps({"types": data.types}), *words, cwd=tmp_path)

    log = {}
    for name, value in map(str.split, printed.splitlines()):
        log.setdefault(name, []).append(float.fromhex(value))
    files = [(tmp_path / name).read_bytes() for name in ("model", "predictions")]
    assert (
        " ".join(map(digest, [*files, repr({"train": log}).encode()]))
        == recorded_digests()[f"{task}-{rows}"]
    )
