"""XGBoost's own Python package, with our library in place of its own."""

import atexit
import functools
import importlib.util
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import isoboost

NAME = "xgboost_on_isoboost"  # so that other tests can import the real XGBoost beside it


@functools.cache
def swapped_xgboost():
    """A copy whose code is unchanged. Before 3.5, its VERSION file is made to agree with ours."""
    found = importlib.util.find_spec("xgboost")
    if found is None:
        pytest.skip("XGBoost is not installed")
    original = Path(found.origin).parent
    release = tuple(map(int, (original / "VERSION").read_text().split(".")[:2]))
    if not (3, 2) <= release <= (3, 5):
        pytest.skip("the C API is tested with the Python packages of XGBoost 3.2 to 3.5")
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    libraries = shutil.ignore_patterns("*.so", "*.dll", "*.dylib")
    package = shutil.copytree(original, folder / NAME, ignore=libraries)
    (package / "VERSION").write_text("3.5.0")
    (package / "lib").mkdir(exist_ok=True)
    ours = Path(isoboost.build_info()["libxgboost"])
    if sys.platform == "win32":  # where making a link takes a privilege
        shutil.copy(ours, package / "lib/xgboost.dll")
    else:
        (package / f"lib/libxgboost{ours.suffix}").symlink_to(ours)
    spec = importlib.util.spec_from_file_location(NAME, package / "__init__.py")
    module = sys.modules[NAME] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.is_3_5 = release == (3, 5)
    return module
