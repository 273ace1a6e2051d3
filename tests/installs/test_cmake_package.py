"""`cmake --install` gives a package that separate C and C++ programs find and train with."""

import os
import shutil

import pytest

from commands import ROOT, build_project, run


@pytest.mark.parametrize(("language", "flags"), [("c", "C_FLAGS"), ("cpp", "CXX_FLAGS")])
def test_an_example_trains_with_the_installed_package(tmp_path, language, flags):
    build = ROOT / os.environ.get("ISOBOOST_BUILD", "build/default")
    run("cmake", "--install", build, "--prefix", tmp_path / "installed")
    prefix = (tmp_path / "installed").rename(tmp_path / "moved")
    source = shutil.copytree(ROOT / "examples" / language, tmp_path / "source")
    strict = f"-DCMAKE_{flags}=-Wall -Wextra -Wpedantic -Werror"
    build_project(source, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}", strict)

    right, _, rows, *_ = run(tmp_path / "build" / "train").split()

    assert int(rows) == 1600
    assert int(right) > 1580
