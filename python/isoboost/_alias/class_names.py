"""Under the alias, classes say that they are XGBoost's, while pickles still name isoboost.

Packages such as skforecast and shap recognise a model by its class's `__module__`. A pickle that
gave that name would load as XGBoost's class in a process without the alias.
"""

import copyreg
import pkgutil
from types import ModuleType
from typing import Any

# The bases of the objects that programs save.
_SAVED = ("Booster", "TrainingCallback", "XGBModel")


class _AliasName(str):
    """Reads as "xgboost.core" and pickles as "isoboost.core"."""

    own: str

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (self.own,)


class _EstimatorsName(_AliasName):
    """Also gives our name to `cls.__module__ + "." + cls.__name__`.

    That is how MLflow records the class that is to load a model's file. XGBoost's class would
    ignore the saved labels and marker of missing values. A booster cannot do likewise, since MLflow
    gives a matrix only to XGBoost's own.
    """

    def __add__(self, other: str) -> str:
        return self.own + other if other == "." else super().__add__(other)


def rename_classes(module: ModuleType, alias: str) -> None:
    name = (_EstimatorsName if alias == "xgboost.sklearn" else _AliasName)(alias)
    name.own = module.__name__
    for value in list(vars(module).values()):
        if isinstance(value, type) and value.__module__ == module.__name__:
            value.__module__ = name
            if value.__name__ in _SAVED:
                value.__reduce_ex__ = _reduce  # type: ignore[assignment, method-assign]


def _reduce(instance: object, protocol: int) -> Any:
    """Below protocol 4, a pickle has a module's name as bare text, which is XGBoost's."""
    kind = type(instance)
    if protocol >= 4 or not isinstance(kind.__module__, _AliasName):
        return object.__reduce_ex__(instance, protocol)
    own_class = _ClassByName(f"{kind.__module__.own}:{kind.__qualname__}")
    return (
        vars(copyreg)["_reconstructor"],
        (own_class, object, None),
        object.__reduce_ex__(instance, 2)[2],
    )


class _ClassByName:
    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._name,)
