"""From margins to the graph's outputs. The formulas are those of src/kernels/objective/links.h."""

import numpy as np

from .._base.errors import XGBoostError
from .graph import Graph

_LEAST_EXPECTILE_GAP = 1e-6


def add_predictions(graph: Graph, margins: str, link: str, outputs: int) -> None:
    width = 1 if link == "argmax" else outputs
    graph.output("prediction", _linked(graph, margins, link, outputs), np.float32, width)


def add_classes(
    graph: Graph, margins: str, link: str, outputs: int, classes: np.ndarray | None
) -> None:
    """What a classifier's `predict` and `predict_proba` give. Several labels have no `classes`."""
    scores = _linked(graph, margins, "softmax" if link == "argmax" else link, outputs)
    if outputs > 1 and classes is not None:
        numbers = graph.add("ArgMax", margins, axis=1, keepdims=0)
    else:
        above = graph.add("Greater", scores, graph.constant(0.5, np.float32))
        numbers = graph.cast(above, np.int64)
    if classes is None:
        graph.output("label", numbers, np.int64, outputs)
        graph.output("probabilities", scores, np.float32, outputs)
        return
    if outputs == 1:
        numbers = graph.add("Squeeze", numbers, graph.constant([1], np.int64))
        complement = graph.add("Sub", graph.constant(1, np.float32), scores)
        scores = graph.add("Concat", complement, scores, axis=1)
    if len(classes) != max(outputs, 2):
        raise XGBoostError(f"The model names {len(classes)} classes, but predicts another number.")
    if classes.dtype.kind == "S":
        classes = np.char.decode(classes, "latin-1")
    if classes.dtype.kind not in "biuf":
        classes = classes.astype(str).astype(object)
    labels = graph.add("Gather", graph.constant(classes, classes.dtype), numbers)
    graph.output("label", labels, classes.dtype)
    graph.output("probabilities", scores, np.float32, len(classes))


def _linked(graph: Graph, margins: str, link: str, outputs: int) -> str:
    """In float64, since runtimes' float32 shortcuts lose the digits of small probabilities."""
    if link == "identity":
        return margins
    add, wide = graph.add, graph.cast(margins, np.float64)

    def number(value: float) -> str:
        return graph.constant(value, np.float64)

    def one_plus_exp_of_minus(values: str) -> str:
        return add("Add", number(1), add("Exp", add("Neg", values)))

    if link == "sigmoid":
        result = add("Reciprocal", one_plus_exp_of_minus(wide))
    elif link == "exp":
        result = add("Exp", wide)
    elif link == "expm1":
        result = add("Sub", add("Exp", wide), number(1))
    elif link == "step":
        result = add("Greater", wide, number(0))
    elif link == "softmax":
        result = add("Softmax", wide, axis=1)
    elif link == "argmax":
        result = add("ArgMax", wide, axis=1)
    elif link == "sorted":
        count = graph.constant([outputs], np.int64)
        result = add("TopK", wide, count, results=2, axis=1, largest=0)
    elif link == "cumulative_softplus":
        tail = add("Log", one_plus_exp_of_minus(add("Abs", wide)))
        softplus = add("Add", add("Max", wide, number(0)), tail)
        gaps = add("Add", softplus, number(_LEAST_EXPECTILE_GAP))
        steps = add("Where", graph.constant(np.arange(outputs) == 0, bool), wide, gaps)
        result = add("CumSum", steps, graph.constant(1, np.int64))
    else:
        raise XGBoostError(f"The model's link, {link}, cannot be exported. Export its margins.")
    return graph.cast(result, np.float32)
