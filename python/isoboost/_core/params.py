"""Spells parameters as the text that the core parses."""

import json
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, TypeAlias

import numpy as np

from .._base.errors import XGBoostError, wrong_type
from .._base.library import call_for_json

Params: TypeAlias = Mapping[str, Any] | Iterable[tuple[str, Any]]


def param_items(params: Params) -> Iterator[tuple[str, Any]]:
    if isinstance(params, str) or not isinstance(params, Iterable):
        raise wrong_type("params", params, "a dict or a list of (name, value) pairs")
    for item in params.items() if isinstance(params, Mapping) else params:
        if not isinstance(item, (tuple, list)) or len(item) != 2:
            raise XGBoostError(f"params holds {item!r}, but must hold (name, value) pairs.")
        yield item[0], item[1]


def param_pairs(params: Params) -> list[tuple[str, str]]:
    """(name, text) in the order given, without the Nones and with one pair for each metric."""
    pairs = []
    for name, value in param_items(params):
        for one in metric_list(value) if name == "eval_metric" else [value]:
            if callable(one):
                raise XGBoostError(
                    f"{name} is {one!r}, but a parameter cannot be a function. "
                    "Pass a metric of your own to train() as custom_metric."
                )
            if one is not None:
                pairs.append((name, _spell(one)))
    return pairs


def param_dict(params: Params) -> dict[str, Any]:
    """A dict that sets what `params` does: metrics gather, and otherwise the last setting holds."""
    settings: dict[str, Any] = {}
    for name, value in param_items(params):
        if name == "eval_metric" and name in settings:
            value = metric_list(settings[name]) + metric_list(value)
        if value is not None or name not in settings:
            settings.pop(name, None)  # so that it follows any alias given in between
            settings[name] = value
    return settings


def given_params(booster: Any) -> dict[str, str]:
    """What has been set on a booster or loaded with its model, by each parameter's main name."""
    return dict(call_for_json("booster_get_params", booster._handle))


def is_linear(booster: Any) -> bool:
    return given_params(booster).get("booster") == "gblinear"


def revises_trees(booster: Any) -> bool:
    """Whether training replaces the booster's rounds, from the first, rather than adding more."""
    return given_params(booster).get("process_type") == "update"


def metric_list(value: Any) -> list[Any]:
    """`eval_metric` as a list. A set is sorted, so that the last metric is the same in each run."""
    if isinstance(value, Set):
        return sorted(value, key=lambda metric: getattr(metric, "__name__", str(metric)))
    if isinstance(value, (list, tuple, np.ndarray)):
        return list(value)
    return [] if value is None else [value]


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
