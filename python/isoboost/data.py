"""The tests of `xgboost.data` for kinds of input. The rest of that module is XGBoost's own."""

from typing import Any

from ._input.array_views import is_instance

__all__ = ["CAT_T", "is_on_cuda", "is_scipy_coo", "is_scipy_csc", "is_scipy_csr"]

CAT_T = "c"  # the feature type of a categorical column


def is_on_cuda(data: Any) -> bool:
    if is_instance(data, "torch", "Tensor"):
        return bool(data.is_cuda)
    return hasattr(data, "__cuda_array_interface__")


def is_scipy_coo(data: Any) -> bool:
    return _is_sparse(data, "coo")


def is_scipy_csc(data: Any) -> bool:
    return _is_sparse(data, "csc")


def is_scipy_csr(data: Any) -> bool:
    return _is_sparse(data, "csr")


def _is_sparse(data: Any, form: str) -> bool:
    return any(is_instance(data, "scipy.sparse", f"{form}_{kind}") for kind in ("matrix", "array"))
