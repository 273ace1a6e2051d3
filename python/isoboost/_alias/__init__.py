"""Makes `import xgboost` yield this library.

Each submodule of `xgboost` is our own module under a second name, so a patch of either is a patch
of both. Only the package is a separate module, since its version differs.
"""

import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

from .._base.errors import XGBoostError
from .class_names import rename_classes

# The release whose interface this library has. Plain numbers, since programs split it at the dots.
XGBOOST_VERSION = "3.5.0"

# `import xgboost` loads these, and shap looks for them in sys.modules without importing them.
_SUBMODULES = (
    "callback",
    "collective",
    "compat",
    "config",
    "core",
    "data",
    "interpret",
    "libpath",
    "objective",
    "plotting",
    "sklearn",
    "tracker",
    "training",
)

# A process that has this folder on its path has the alias.
_INHERITED = os.path.join(os.path.dirname(os.path.realpath(__file__)), "inherited")
# Its end alone, since a child may have another copy of isoboost.
_INHERITED_MODULE = os.path.join("_alias", "inherited", "xgboost.py")


def install_as_xgboost() -> None:
    """From now on, `xgboost` and its submodules give this library's classes and functions.

    Call it before anything imports XGBoost. It holds for this process and its forks, and a second
    call does nothing.
    """
    present = sys.modules.get("xgboost")
    if isinstance(present, _Package):
        return
    origin = getattr(present, "__file__", None)
    if present is not None and not str(origin).endswith(_INHERITED_MODULE):
        raise XGBoostError(
            f"xgboost is already imported, from {origin!r}. Call install_as_xgboost() before it, "
            "and before packages that import it."
        )
    for name in _SUBMODULES:
        _adopt(f"xgboost.{name}")
    # onnxmltools takes this symbol's presence to mean that get_dump can write JSON. It calls none.
    vars(sys.modules["xgboost.core"])["_LIB"] = SimpleNamespace(XGBoosterDumpModelEx=None)
    sys.meta_path.insert(0, _Finder())

    # Other threads may be waiting for inherited/xgboost.py, so that module becomes the package.
    package = present or ModuleType("xgboost")
    ours = importlib.import_module("isoboost")
    vars(package).update(
        {name: getattr(ours, name) for name in (*ours.__all__, *_SUBMODULES, "__all__")},
        __doc__=ours.__doc__,
        __file__=ours.__file__,
        __package__="xgboost",
        __path__=[],
        __spec__=ModuleSpec("xgboost", None, origin=ours.__file__, is_package=True),
        __version__=XGBOOST_VERSION,
    )
    package.__class__ = _Package
    sys.modules["xgboost"] = package


def pass_to_children() -> None:
    """Gives the alias to every Python process that this one starts, and to theirs."""
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = _INHERITED + (os.pathsep + inherited if inherited else "")
    sys.path.insert(0, _INHERITED)  # multiprocessing and joblib give their workers this list


def install_if_inherited() -> None:
    """A worker may unpickle a model without importing xgboost, and then look at its class."""
    if _INHERITED in sys.path:
        install_as_xgboost()


def alias_or_own() -> ModuleType:
    """What a pickle of the package gives, which must never be XGBoost itself."""
    present = sys.modules.get("xgboost")
    return present if isinstance(present, _Package) else importlib.import_module("isoboost")


class _Package(ModuleType):
    def __reduce__(self) -> tuple[Any, ...]:
        return alias_or_own, ()


def _our_name(alias: str) -> str:
    return "isoboost" + alias.removeprefix("xgboost")


def _adopt(alias: str) -> None:
    module = sys.modules[alias] = importlib.import_module(_our_name(alias))
    rename_classes(module, alias)


class _Finder:
    """Answers for every name under xgboost, so that no part of an installed XGBoost gets in."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "xgboost":  # it is being reloaded, or was taken out of sys.modules
            return importlib.util.spec_from_file_location(name, f"{_INHERITED}/xgboost.py")
        if not name.startswith("xgboost.") or not _exists(_our_name(name)):
            return None  # the parent's __path__ is empty or ours, so no other finder has it either
        loader: Any = self
        return ModuleSpec(name, loader, origin="isoboost")

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _adopt(module.__name__)  # an import gives whatever is in sys.modules after this


def _exists(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # its parent is no package
        return False
