"""pip builds the sdist and the last commit away from the checkout, with and without nvcc.

The commit is built with the oldest CMake that the project claims, and the sdist with the newest.
"""

import json
import os
import re
import shutil
import sys

import pytest

from commands import ROOT, run

TRAIN = """
import json, isoboost
data = isoboost.DMatrix([[0], [1], [2], [3]], [0, 0, 1, 1])
labels = isoboost.train({}, data).predict(data).round().tolist()
print(json.dumps({"labels": labels, **isoboost.build_info()}))
"""


@pytest.fixture(scope="module")
def oldest_cmake(tmp_path_factory):
    claim = re.search(r"required\(VERSION (\d+\.\d+)", (ROOT / "CMakeLists.txt").read_text())[1]
    folder = tmp_path_factory.mktemp("cmake")
    run(sys.executable, "-m", "pip", "install", "--target", folder, f"cmake=={claim}.*")
    program = folder / "cmake" / "data" / "bin" / "cmake"
    assert f"version {claim}." in run(program, "--version")
    return program


@pytest.fixture(params=["sdist", "git"])
def source(request, tmp_path):
    """What pip is asked for, and the CMake that builds it."""
    if request.param == "git":
        return f"git+{ROOT.as_uri()}", request.getfixturevalue("oldest_cmake")
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", tmp_path, ROOT)
    return next(tmp_path.glob("*.tar.gz")), shutil.which("cmake")


def without_nvcc(variables):
    folders = variables["PATH"].split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if not shutil.which("nvcc", path=folder))
    if not shutil.which("c++", path=path):
        pytest.skip("nvcc cannot be hidden, since it is in the C++ compiler's folder")
    kept = {name: value for name, value in variables.items() if not name.startswith("CUDA")}
    return {**kept, "PATH": path}


@pytest.mark.parametrize("nvcc", [False, True], ids=["without_nvcc", "with_nvcc"])
def test_an_install_from_source_trains(tmp_path, source, nvcc):
    if nvcc and not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    requirement, cmake = source
    # This compiler name, base folder and depth of build let ccache serve the checkout's objects.
    variables = {
        "CXX": "c++",
        **os.environ,
        "TMPDIR": str(tmp_path),
        "CMAKE_EXECUTABLE": str(cmake),
    }
    variables |= {"CCACHE_BASEDIR": str(tmp_path), "SKBUILD_BUILD_DIR": "build/pip"}
    variables.pop("ISOBOOST_LIBRARY", None)
    options = {"cwd": tmp_path, "env": variables if nvcc else without_nvcc(variables)}
    python = tmp_path / "environment" / "bin" / "python"
    run(sys.executable, "-m", "venv", tmp_path / "environment")
    log = tmp_path / "pip.log"

    run(python, "-m", "pip", "install", "--no-cache-dir", "--log", log, requirement, **options)

    assert f"using CMake {run(cmake, '--version').split()[2]}" in log.read_text()
    found = json.loads(run(python, "-I", "-c", TRAIN, **options))
    assert found["labels"] == [0, 0, 1, 1]
    assert found["USE_CUDA"] == nvcc
    assert found["libisoboost"].startswith(str(tmp_path))
