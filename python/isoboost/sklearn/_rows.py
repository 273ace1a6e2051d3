"""The data sets of a fit."""

from dataclasses import dataclass, fields
from typing import Any

from .._base.errors import XGBoostError, wrong_type


@dataclass(frozen=True, eq=False)
class Rows:
    """The fields are arguments of DMatrix, still in the caller's types."""

    data: Any
    label: Any
    weight: Any = None
    base_margin: Any = None
    group: Any = None
    qid: Any = None

    def arguments(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def row_arguments(self) -> dict[str, Any]:
        """What may have an entry for each row, by the names of `fit`."""
        return {
            "y": self.label,
            "sample_weight": self.weight,
            "base_margin": self.base_margin,
            "qid": self.qid,
        }

    def same_as(self, other: "Rows") -> bool:
        return all(value is getattr(other, name) for name, value in self.arguments().items())


def evaluation_rows(eval_set: Any, **lists: tuple[str, Any]) -> list[Rows]:
    """Each of `lists` gives a field as (the name of fit's argument, an entry for each set)."""
    try:
        pairs = [] if eval_set is None else list(eval_set)
    except TypeError:
        raise wrong_type("eval_set", eval_set, "a list of (X, y) pairs") from None
    for index, pair in enumerate(pairs):
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise wrong_type(f"eval_set[{index}]", pair, "an (X, y) pair")
    given = {field: entry for field, entry in lists.items() if entry[1] is not None}
    for name, entries in given.values():
        if not hasattr(entries, "__len__") or len(entries) != len(pairs):
            raise XGBoostError(
                f"{name} must be a list as long as eval_set, which has {len(pairs)}."
            )
    return [
        Rows(X, y, **{field: entries[index] for field, (_, entries) in given.items()})
        for index, (X, y) in enumerate(pairs)
    ]
