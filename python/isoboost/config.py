"""Settings that apply to all that the calling thread does."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from ._base.arguments import INT32_MAX, integer
from ._base.errors import XGBoostError, thread_state
from ._base.library import call

__all__ = ["config_context", "get_config", "set_config"]


class _Settings(threading.local):
    def __init__(self) -> None:
        self.values: dict[str, Any] = {
            "nthread": 0,
            "use_cuda_async_pool": False,
            "use_rmm": False,
            "verbosity": 1,
        }


_settings = _Settings()


def get_config() -> dict[str, Any]:
    """A copy of the calling thread's settings."""
    return dict(_settings.values)


def set_config(**new_config: Any) -> None:
    """Changes the calling thread's settings: all of those given or, on failure, none.

    Args:
        **new_config: A `verbosity` of 0 silences warnings. `nthread` is the thread count of
            whatever does not name its own, with 0 for all cores. `use_rmm` and
            `use_cuda_async_pool` change nothing, since GPU memory always comes from a
            stream-ordered pool. None leaves a setting as it is.
    """
    values = get_config()
    for name, value in new_config.items():
        if name not in values:
            raise XGBoostError(f"{name} is no global setting; they are {', '.join(values)}.")
        if value is not None:
            values[name] = _checked(name, value)
    call("set_default_threads", values["nthread"])
    thread_state.silent = values["verbosity"] == 0
    _settings.values = values


@contextlib.contextmanager
def config_context(**new_config: Any) -> Iterator[None]:
    """`set_config` for the length of a `with` block, after which all settings are as before.

    Args:
        **new_config: The settings, as for `set_config`.
    """
    before = get_config()
    set_config(**new_config)
    try:
        yield
    finally:
        set_config(**before)


def _checked(name: str, value: Any) -> int:
    if name.startswith("use_"):
        text = str(value).lower()
        if text not in ("0", "1", "false", "true"):
            raise XGBoostError(f"{name} is {value!r}, but must be True or False.")
        return text in ("1", "true")
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = int(value)
    return integer(name, value, 0, 3) if name == "verbosity" else integer(name, value, -INT32_MAX)
