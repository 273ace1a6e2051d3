"""`isoboost predict`."""

from argparse import Namespace
from typing import Any

import numpy as np

from .._base.errors import XGBoostError, warn
from .._core.facts import objective_facts
from .._core.matrix import DMatrix
from .._io.sheet import Cells
from .._scoring.scored import objective_params
from .._scoring.tasks import levels_of
from .inputs import Model, open_data, open_model, read_matrix
from .output import Columns, check_outputs, check_table_name, counted, write_table


def predict(arguments: Namespace) -> None:
    check_table_name(arguments.output)
    check_outputs([arguments.output], [arguments.model, arguments.data])
    model = open_model(arguments.model, arguments.params)
    matrix, kept = read_rows(arguments, model)
    values = model.booster.predict(matrix, output_margin=arguments.margin, strict_shape=True)
    if arguments.margin:
        columns = _named("margin", values, output_names(model, values.shape[1]))
    else:
        columns = _predictions(model, values)
    write_table(arguments.output, kept + columns, arguments.json)


def read_rows(arguments: Namespace, model: Model) -> tuple[DMatrix, Columns]:
    """The data's features, and the columns to --keep."""
    data = open_data(arguments.data, model.recipe.extend(arguments.reading))
    if data.sparse is not None and data.sparse.weights is not None and model.recipe.weight is None:
        warn(
            f"{data.sheet.source}: each line's first pair is taken for label:weight. If it is a "
            "feature, put a label, such as 0, before it."
        )
    if empty := data.sheet.empty_lines:
        warn(
            f"{data.sheet.source}: no result for {counted(len(empty), 'row')} of empty fields, "
            f"from line {empty[0]} on. To have one, write NA in a field."
        )
    kept = [_copied(data.sheet.require(name, "to keep")) for name in arguments.keep]
    return read_matrix(data, model.recipe, model.booster, arguments.keep), kept


def _copied(cells: Cells) -> tuple[str, np.ndarray]:
    if cells.unreadable:
        raise XGBoostError(
            f"--keep cannot copy {cells.name!r}, which is of type {cells.unreadable}."
        )
    if cells.exact_texts is not None:
        return cells.name, np.array(cells.exact_texts(), object)
    codes, texts = cells.words()
    return cells.name, np.array(texts, object)[codes]


def output_names(model: Model, outputs: int) -> list[Any]:
    """What each of a model's outputs is for: a class, a level, a target, or else its number."""
    levels = levels_of(objective_params(model.booster))
    moments = ["mean", "log_variance"] if model.objective == "reg:normal" else []
    for names in (model.recipe.classes or [], levels, moments, model.recipe.targets):
        if len(names) == outputs:
            return list(names)
    return list(range(outputs))


def _named(title: str, values: np.ndarray, names: list[Any]) -> Columns:
    if len(names) == 1:
        return [(title, values[:, 0])]
    spelt = [str(name).lower() if isinstance(name, bool) else name for name in names]
    return [(f"{title}_{name}", column) for name, column in zip(spelt, values.T, strict=True)]


def _predictions(model: Model, values: np.ndarray) -> Columns:
    outputs, classes = values.shape[1], model.recipe.classes
    facts = objective_facts(model.objective)
    of_two_classes = facts.task == "binary" and facts.predicts == "probability"
    if of_two_classes and outputs == 1:
        chosen, values = values[:, 0] > 0.5, np.hstack([1 - values, values])
    elif facts.predicts == "class_probabilities":
        chosen = values.argmax(axis=1)
    elif classes and outputs == 1 and facts.predicts == "class":
        chosen = values[:, 0]
    else:
        title = "probability" if of_two_classes else "prediction"
        return _named(title, values, output_names(model, outputs))
    classes = classes or list(range(values.shape[1]))
    if chosen.max() >= len(classes) or values.shape[1] not in (1, len(classes)):
        raise XGBoostError(f"The model names {len(classes)} classes, but predicts another number.")
    labels = ("prediction", np.array(classes, object)[chosen.astype(np.intp)])
    return [labels, *(_named("probability", values, classes) if values.shape[1] > 1 else [])]
