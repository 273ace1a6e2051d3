"""DMatrix and QuantileDMatrix."""

from collections.abc import Sequence
from ctypes import POINTER, c_float, c_int32, c_int64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import INT32_MAX, c_text, integer, keywords_by_position, refuse_unimplemented
from ._errors import XGBoostError, not_implemented, wrong_type
from ._frames import view_field, view_integers
from ._library import MatrixHandle, call
from ._schema import HasSchema
from ._table import view_table


class DMatrix(HasSchema):
    """Features with their labels, weights and base margins.

    The features are copied, as float32, to the device where they live. `data` is a NumPy, CuPy or
    PyTorch array, a list of rows or a pandas frame. NaN is missing, and so is the value `missing`.

    For ranking, `group` gives the sizes of consecutive queries, or `qid` each row's query in any
    order. `weight` then has one value for each query.
    """

    __module__ = "isoboost.core"
    _kind = "matrix"

    @keywords_by_position
    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        nthread: int | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
        data_split_mode: int = 0,
    ) -> None:
        _check_split_mode(data_split_mode)
        table = view_table(data, missing, feature_names, feature_types, enable_categorical)
        self._cuts_id = object()  # shared by matrices that take their cuts from this one
        self._handle = MatrixHandle()
        call("matrix_create", table, _threads(nthread), self._handle)
        self.set_info(
            label=label,
            weight=weight,
            base_margin=base_margin,
            group=group,
            qid=qid,
            label_lower_bound=label_lower_bound,
            label_upper_bound=label_upper_bound,
            feature_weights=feature_weights,
        )

    @keywords_by_position
    def set_info(
        self,
        *,
        label: Any = None,
        weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        feature_weights: Any = None,
    ) -> None:
        """Sets whatever is not None."""
        if group is not None and qid is not None:
            raise XGBoostError("group and qid are both given, but only one can define the queries.")
        for field, values in (("group", group), ("qid", qid)):
            if values is not None:
                self.set_uint_info(field, values)
        for field, values in (
            ("label", label),
            ("weight", weight),
            ("base_margin", base_margin),
            ("label_lower_bound", label_lower_bound),
            ("label_upper_bound", label_upper_bound),
        ):
            if values is not None:
                self.set_float_info(field, values)
        if feature_weights is not None:
            self.set_float_info("feature_weights", feature_weights)
        if feature_names is not None:
            self.feature_names = feature_names
        if feature_types is not None:
            self.feature_types = feature_types

    def set_float_info(self, field: str, data: Any) -> None:
        """Sets a field by its name in `set_info`. None or an empty array clears the field."""
        values = None if data is None else view_field(field, data)
        call("matrix_set_field", self._handle, c_text("field", field), values)

    def get_float_info(self, field: str) -> NDArray[np.float32]:
        """A copy of a field: empty if unset, and two-dimensional if a row has several values."""
        pointer, size = POINTER(c_float)(), c_int64()
        call("matrix_get_field", self._handle, c_text("field", field), pointer, size)
        values = _copy_floats(pointer, size.value)
        rows = self.num_row()
        by_row = field not in ("weight", "feature_weights")
        return values.reshape(rows, -1) if by_row and values.size > rows else values

    def set_uint_info(self, field: str, data: Any) -> None:
        """Sets the queries by "group" or by "qid". None or an empty array clears them."""
        if field not in ("group", "qid"):
            raise XGBoostError(f"field is {field!r}, but must be 'group' or 'qid'.")
        values = None if data is None else view_integers(field, data)
        call("matrix_set_field", self._handle, c_text("field", field), values)

    def get_uint_info(self, field: str) -> NDArray[np.uint32]:
        """For "group_ptr", the running sum of the queries' sizes from 0. For "qid", the number of
        each row's query, counted from 0 by rising id. Both are empty without queries."""
        if field == "qid":
            numbers, size = POINTER(c_int32)(), c_int64()
            call("matrix_get_qid", self._handle, numbers, size)
            found = np.ctypeslib.as_array(numbers, (size.value,)) if size.value else ()
            return np.array(found, np.uint32)
        if field != "group_ptr":
            raise XGBoostError(f"field is {field!r}, but must be 'group_ptr' or 'qid'.")
        sizes = self.get_group()
        return np.cumsum(np.insert(sizes, 0, 0), dtype=np.uint32) if sizes.size else sizes

    def set_group(self, group: Any) -> None:
        """Makes queries of consecutive groups of rows with these sizes."""
        self.set_uint_info("group", group)

    def get_group(self) -> NDArray[np.uint32]:
        """The sizes of the consecutive queries. An error if they came from an unsorted `qid`."""
        sizes, count = POINTER(c_int64)(), c_int64()
        call("matrix_get_group", self._handle, sizes, count)
        return np.array(sizes[: count.value], np.uint32)

    def set_label(self, label: Any) -> None:
        self.set_float_info("label", label)

    def set_weight(self, weight: Any) -> None:
        self.set_float_info("weight", weight)

    def set_base_margin(self, margin: Any) -> None:
        """Sets the margins that boosting starts from, in place of the model's intercept."""
        self.set_float_info("base_margin", margin)

    def get_label(self) -> NDArray[np.float32]:
        return self.get_float_info("label")

    def get_weight(self) -> NDArray[np.float32]:
        return self.get_float_info("weight")

    def get_base_margin(self) -> NDArray[np.float32]:
        return self.get_float_info("base_margin")

    def get_quantile_cut(self) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
        """(indptr, values) for a matrix that is binned or was trained on.

        values[indptr[f]:indptr[f + 1]] are the bounds of feature f's bins, from -inf to inf, or the
        codes of a categorical feature. A bin includes its lower bound.
        """
        columns, types = self.num_col(), self.feature_types
        offsets, edges = POINTER(c_int64)(), POINTER(c_float)()
        call("matrix_get_cuts", self._handle, offsets, edges)
        bounds = np.split(_copy_floats(edges, offsets[columns]), offsets[1:columns])
        for column, least in enumerate(bounds):
            if not types or types[column] != "c":
                bounds[column] = np.concatenate([[-np.inf], least[1:], [np.inf]], dtype=np.float32)
        return np.cumsum([0, *map(len, bounds)], dtype=np.uint64), np.concatenate(bounds)

    def slice(self, rindex: Any, allow_groups: bool = False) -> "DMatrix":
        """A new matrix of the rows with these numbers, in this order, with all their fields.

        A matrix with queries needs `allow_groups`. Rows of one query then stay one query.
        """
        if not allow_groups and self.get_uint_info("qid").size:
            raise XGBoostError("The matrix has query groups, so slice needs allow_groups=True.")
        rows = view_integers("rindex", rindex)
        if "bool" in str(getattr(rows.owner, "dtype", "")):
            raise XGBoostError("rindex holds booleans, but must hold row numbers.")
        binned = isinstance(self, QuantileDMatrix)
        part = object.__new__(QuantileDMatrix if binned else DMatrix)
        part._cuts_id = self._cuts_id if binned else object()
        part._handle = MatrixHandle()
        call("matrix_slice", self._handle, rows, part._handle)
        return part

    def num_row(self) -> int:
        return self._shape()[0]

    def num_col(self) -> int:
        return self._shape()[1]

    def _shape(self) -> tuple[int, int]:
        rows, columns = c_int64(), c_int64()
        call("matrix_shape", self._handle, rows, columns)
        return rows.value, columns.value


class QuantileDMatrix(DMatrix):
    """A matrix that keeps only its features' bins: a byte a value, up to max_bin=256.

    Give an evaluation set the training matrix as `ref`, so that both have the same cuts. Binning
    runs on `device`, or else where the features live.
    """

    __module__ = "isoboost.core"

    @keywords_by_position
    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        nthread: int | None = None,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
        max_quantile_batches: int | None = None,
        data_split_mode: int = 0,
        device: str | None = None,
    ) -> None:
        _check_split_mode(data_split_mode)
        refuse_unimplemented(max_quantile_batches=max_quantile_batches)
        grouped = group is not None or qid is not None  # then weights do not shape the bins
        self._handle = MatrixHandle()
        call(
            "matrix_create_binned",
            view_table(data, missing, feature_names, feature_types, enable_categorical),
            None if weight is None or grouped else view_field("weight", weight),
            0 if max_bin is None else integer("max_bin", max_bin, 2, 65535),
            None if ref is None else checked_matrix("ref", ref)._handle,
            None if device is None else c_text("device", str(device)),
            _threads(nthread),
            self._handle,
        )
        self._cuts_id = object() if ref is None else ref._cuts_id
        self.set_info(
            label=label,
            weight=weight if grouped else None,
            base_margin=base_margin,
            group=group,
            qid=qid,
            label_lower_bound=label_lower_bound,
            label_upper_bound=label_upper_bound,
            feature_weights=feature_weights,
        )


def checked_matrix(name: str, value: object) -> DMatrix:
    if not isinstance(value, DMatrix):
        raise wrong_type(name, value, "an isoboost DMatrix")
    return value


def _check_split_mode(mode: int) -> None:
    if mode != 0:
        raise not_implemented(f"Splitting by column (data_split_mode={mode!r})")


def _threads(nthread: int | None) -> int:
    return 0 if nthread is None else integer("nthread", nthread, -INT32_MAX)


def _copy_floats(pointer: Any, size: int) -> NDArray[np.float32]:
    if size == 0:
        return np.empty(0, np.float32)
    return np.ctypeslib.as_array(pointer, (size,)).copy()
