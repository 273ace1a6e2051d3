"""Dask's packages, and how calls reach a client of either kind."""

import asyncio
from collections.abc import Callable
from typing import Any

from .._base.errors import wrong_type
from .._base.optional_imports import require

dask = require("dask", "isoboost.dask")
da = require("dask.array", "isoboost.dask")
distributed = require("distributed", "isoboost.dask")


def checked_client(client: Any) -> Any:
    """None means the current one."""
    if client is None:
        return distributed.get_client()
    if not isinstance(client, distributed.Client):
        raise wrong_type("client", client, "a dask.distributed Client, or None")
    return client


def blocking(client: Any, work: Callable[[], Any]) -> Any:
    """Calls `work`, which uses the client's blocking API, or gives an awaitable that does."""
    return asyncio.to_thread(work) if client.asynchronous else work()
