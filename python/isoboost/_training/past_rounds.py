"""A model as it was after an earlier round."""

import math

from .._base.errors import XGBoostError
from .._core.booster import Booster
from .._core.facts import metric_facts
from .._core.matrix import DMatrix
from .._core.params import given_params, is_linear
from .._core.worker_group import attach_to_group, group_of
from ..collective import is_distributed

# With these, a round changes the weights of earlier trees or the position biases.
_REVISING_PARAMETERS = ("lambdarank_unbiased", "one_drop", "rate_drop")
_OFF = ("0", "0.0", "false", "False")


def revises_past(booster: Booster) -> bool:
    """Whether a slice taken after the next round could differ from the model as it is now."""
    params = given_params(booster)
    revising = any(params.get(name, "0") not in _OFF for name in _REVISING_PARAMETERS)
    return revising or is_linear(booster)


def rolled_back(booster: Booster, rounds: int, snapshot: Booster | None) -> Booster:
    """The first `rounds` rounds, with the attributes and members that the booster has now."""
    if rounds >= booster.num_boosted_rounds():
        return booster
    past = booster[:rounds] if snapshot is None else snapshot
    past.set_attr(**{**dict.fromkeys(past.attributes()), **booster.attributes()})
    vars(past).update(booster._members())
    if group_of(booster) is not None:
        attach_to_group(past)
    return past


def objective_loss(booster: Booster, rounds: int, matrix: DMatrix) -> float:
    """The objective's own metric after `rounds` rounds, signed so that less is better."""
    if is_linear(booster) and rounds < booster.num_boosted_rounds():
        return math.nan  # the weights of that round are gone
    given = given_params(booster)
    params = {"device": given.get("device"), "nthread": given.get("nthread"), "verbosity": 0}
    # A file holds the objective, but not the metrics that replace its own.
    past = Booster(params, model_file=booster[:rounds].save_raw())
    try:
        ((name, value),) = past._scores(matrix, None, False)
    except XGBoostError:  # the rows may have labels that only the caller's metric takes
        if is_distributed():  # the workers may have stopped at different sums
            raise
        return math.nan
    facts = metric_facts(name)
    return -value if facts is not None and facts.higher_is_better else value
