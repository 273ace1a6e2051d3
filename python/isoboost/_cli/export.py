"""`isoboost export`."""

import os
from argparse import Namespace
from typing import Any

import numpy as np

from .._core.facts import objective_facts
from .._io.files import write_file
from .._io.sheet import DATE
from .._io.value_formats import number_readings
from .._onnx.export import to_onnx
from .arguments import UsageError
from .inputs import Model, open_model
from .output import check_outputs, print_fields, tell, to_json


def export(arguments: Namespace) -> None:
    path = arguments.output
    if path is None:
        path = os.path.splitext(arguments.model)[0] + ".onnx"
    if path == "-" or path.lower().endswith((".json", ".ubj")):
        raise UsageError(f"--output is {path!r}, but must name an ONNX file, such as model.onnx.")
    check_outputs([path], [arguments.model])
    model = open_model(arguments.model, {})
    exported = to_onnx(
        model.booster,
        arguments.inputs,
        arguments.dtype,
        arguments.margin,
        further_markers=[number_readings(word).get(".", np.nan) for word in model.recipe.missing],
        classes=_classes(model),
    )
    write_file(path, exported.SerializeToString())
    for feature in model.recipe.features:
        if feature.kind == DATE:
            tell(f"The model takes the dates of {feature.name!r} as days since 1970.")
    inputs, outputs = _described(exported.graph.input), _described(exported.graph.output)
    if arguments.json:
        print(to_json({"model": path, "inputs": inputs, "outputs": outputs}))
    else:
        print_fields([("model", path), *_lines("input", inputs), *_lines("output", outputs)])


def _classes(model: Model) -> np.ndarray | None:
    """Those that `isoboost predict` would name, if the model records them."""
    names_classes = objective_facts(model.objective).task in ("binary", "multiclass")
    return np.array(model.recipe.classes) if model.recipe.classes and names_classes else None


def _described(tensors: Any) -> dict[str, str]:
    from onnx import TensorProto

    described = {}
    for tensor in tensors:
        kind = tensor.type.tensor_type
        shape = ", ".join(str(axis.dim_param or axis.dim_value) for axis in kind.shape.dim)
        described[tensor.name] = f"{TensorProto.DataType.Name(kind.elem_type).lower()}[{shape}]"
    return described


def _lines(title: str, tensors: dict[str, str]) -> list[tuple[str, str]]:
    return [(title, f"{name}: {kind}") for name, kind in tensors.items()]
