"""`cmake --install` gives a package that separate C and C++ programs find and train with."""

import os
import shutil

import pytest

from commands import ROOT, build_project, run


@pytest.fixture
def prefix(tmp_path):
    build = ROOT / os.environ.get("ISOBOOST_BUILD", "build/default")
    run("cmake", "--install", build, "--prefix", tmp_path / "installed")
    return (tmp_path / "installed").rename(tmp_path / "moved")


def test_libxgboost_is_a_link_in_a_folder_of_our_own(prefix):
    (library,), (stand_in,) = prefix.rglob("libisoboost.so"), prefix.rglob("libxgboost.so")

    assert stand_in.parent.name == "isoboost"
    assert stand_in.resolve() == library.resolve()


@pytest.mark.parametrize(
    ("example", "flags"), [("c", "C_FLAGS"), ("cpp", "CXX_FLAGS"), ("xgboost_c", "C_FLAGS")]
)
def test_an_example_trains_with_the_installed_package(tmp_path, prefix, example, flags):
    source = shutil.copytree(ROOT / "examples" / example, tmp_path / "source")
    strict = f"-DCMAKE_{flags}=-Wall -Wextra -Wpedantic -Werror"
    build_project(source, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}", strict)

    right, _, rows, *_ = run(tmp_path / "build" / "train").split()

    assert int(rows) == 1600
    assert int(right) > 1580
