"""Spells parameters as the text that the core parses."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ._errors import XGBoostError, wrong_type

Params: TypeAlias = Mapping[str, Any] | Iterable[tuple[str, Any]]


def param_pairs(params: Params) -> list[tuple[str, str]]:
    """(name, text) in the order given, without the Nones and with one pair for each metric."""
    if isinstance(params, str) or not isinstance(params, Iterable):
        raise wrong_type("params", params, "a dict or a list of (name, value) pairs")
    pairs = []
    for item in params.items() if isinstance(params, Mapping) else params:
        if not isinstance(item, (tuple, list)) or len(item) != 2:
            raise XGBoostError(f"params holds {item!r}, but must hold (name, value) pairs.")
        name, value = item
        several = name == "eval_metric" and isinstance(value, (list, tuple, np.ndarray))
        for one in value if several else [value]:
            if callable(one):
                raise XGBoostError(
                    f"{name} is {one!r}, but a parameter cannot be a function. "
                    "Pass a metric of your own to train() as custom_metric."
                )
            if one is not None:
                pairs.append((name, _spell(one)))
    return pairs


def _spell(value: Any) -> str:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        entries = (f"{_spell_item(str(key))}:{_spell(item)}" for key, item in value.items())
        return f"{{{','.join(entries)}}}"
    # str() would spell NumPy's numbers as constructor calls.
    if isinstance(value, (list, tuple, set, frozenset, range)):
        return f"[{','.join(map(_spell_item, value))}]"
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    return str(value)


def _spell_item(value: Any) -> str:
    """Text within a list or a dict is a feature's name."""
    return json.dumps(value) if isinstance(value, str) else _spell(value)
