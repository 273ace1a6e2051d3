"""Collects the nodes of an ONNX graph, and keeps the names of its tensors apart."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base.library import VERSION
from .._base.optional_imports import require

ML = "ai.onnx.ml"
# Those of ONNX 1.11, the first whose trees take float64 thresholds.
_OPSETS, _IR_VERSION = {"": 16, ML: 3}, 8


class Graph:
    """Every input and output has a row for each row of the data. `reserved` are features' names."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._onnx = require("onnx", "Export to ONNX")
        self._names = set(reserved)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def unused_name(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def input(self, name: str, dtype: DTypeLike, width: int) -> str:
        self._inputs.append(self._declaration(name, dtype, [width]))
        return name

    def output(self, name: str, source: str, dtype: DTypeLike, *row_shape: int) -> None:
        name = self.unused_name(name)
        self._nodes.append(self._onnx.helper.make_node("Identity", [source], [name]))
        self._outputs.append(self._declaration(name, dtype, row_shape))

    def constant(self, values: Any, dtype: DTypeLike) -> str:
        name = self.unused_name(f"constant_{len(self._constants)}")
        self._constants.append(self._onnx.numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def add(self, operator: str, *inputs: str, results: int = 1, **attributes: Any) -> str:
        """Adds a node, and gives its first result. An attribute that is an array is a tensor."""
        names = [self.unused_name(f"{operator}_{len(self._nodes)}") for _ in range(results)]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = self._onnx.numpy_helper.from_array(value)
        self._nodes.append(self._onnx.helper.make_node(operator, inputs, names, **attributes))
        return names[0]

    def cast(self, source: str, dtype: DTypeLike) -> str:
        return self.add("Cast", source, to=self._element_type(dtype))

    def finish(self, metadata: dict[str, str]) -> Any:
        helper = self._onnx.helper
        model = helper.make_model(
            helper.make_graph(self._nodes, "model", self._inputs, self._outputs, self._constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="isoboost",
            producer_version=VERSION,
        )
        helper.set_model_props(model, metadata)
        return model

    def _element_type(self, dtype: DTypeLike) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _declaration(self, name: str, dtype: DTypeLike, row_shape: Iterable[int]) -> Any:
        shape = ["rows", *row_shape]
        return self._onnx.helper.make_tensor_value_info(name, self._element_type(dtype), shape)
