"""Feature names and types, which matrices and boosters both carry."""

import json
from collections.abc import Sequence
from ctypes import c_void_p
from typing import Any

from .._base.arguments import as_list
from .._base.errors import WrongTypeError, XGBoostError
from .._base.library import call, call_for_json


def string_list(name: str, values: Any) -> list[str]:
    strings = as_list(name, values, "a list with a str for each feature")
    for index, value in enumerate(strings):
        if not isinstance(value, str):
            raise WrongTypeError(f"{name}[{index}] is {value!r}, but must be a str.")
    return strings


def encode_schema(schema: dict[str, Any]) -> bytes:
    try:
        return json.dumps(schema, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        text = error.object[max(error.start - 20, 0) : error.end + 20]
        raise XGBoostError(f"A name or category near {text!r} is not valid Unicode.") from None


class HasSchema:
    _kind: str  # as in the C functions' names
    _handle: c_void_p

    @property
    def feature_names(self) -> list[str] | None:
        """A distinct name for each feature, or None."""
        return self._get_schema().get("names") or None

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        self._set_schema({"names": string_list("feature_names", names)})

    @property
    def feature_types(self) -> list[str] | None:
        """For each feature "c" (categorical) or "q", "float", "int" or "i" (numeric); or None."""
        return self._get_schema().get("types") or None

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        self._set_schema({"types": string_list("feature_types", types)})

    def _get_schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = call_for_json(f"{self._kind}_get_schema", self._handle)
        return schema

    def _set_schema(self, schema: dict[str, Any]) -> None:
        call(f"{self._kind}_set_schema", self._handle, encode_schema(schema))
