"""Makes `import xgboost` yield this library."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

from ._base.errors import XGBoostError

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


def install_as_xgboost() -> None:
    """From now on, `xgboost` and its submodules give this library's classes and functions.

    Call it before anything imports XGBoost. It holds for this process and its forks, and a second
    call does nothing.
    """
    present = sys.modules.get("xgboost")
    if isinstance(present, _Alias):
        return
    if present is not None:
        raise XGBoostError(
            f"xgboost is already imported, from {getattr(present, '__file__', None)!r}. Call "
            "install_as_xgboost() before it, and before packages that import it."
        )
    sys.modules.pop("xgboost", None)  # None there blocks the import
    sys.meta_path.insert(0, _Finder())
    package = importlib.import_module("xgboost")
    vars(package)["__version__"] = XGBOOST_VERSION
    for name in _SUBMODULES:
        importlib.import_module(f"xgboost.{name}")
    # onnxmltools takes this symbol's presence to mean that get_dump can write JSON. It calls none.
    vars(sys.modules["xgboost.core"])["_LIB"] = SimpleNamespace(XGBoosterDumpModelEx=None)


def _our_name(alias: str) -> str:
    return "isoboost" + alias.removeprefix("xgboost")


class _Alias(ModuleType):
    """Looks names up in our module, which the first lookup imports."""

    def __getattr__(self, name: str) -> Any:
        # Tools ask every entry of sys.modules for names such as __file__.
        if name.startswith("__") and name != "__all__":
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_our_name(self.__name__)), name)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *dir(importlib.import_module(_our_name(self.__name__)))})


class _Finder:
    """Answers for every name under xgboost, so that no part of an installed XGBoost gets in."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, submodule = name.partition(".")
        if package != "xgboost":
            return None
        if submodule and submodule not in _SUBMODULES and not _exists(_our_name(name)):
            return None  # the parent's __path__ is empty, so no other finder has it either
        loader: Any = self
        return ModuleSpec(name, loader, origin="isoboost", is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        if spec.name.partition(".")[2] not in _SUBMODULES:
            importlib.import_module(_our_name(spec.name))  # what cannot be imported says why now
        return _Alias(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def _exists(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # its parent is no package
        return False
